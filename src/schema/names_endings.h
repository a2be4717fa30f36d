// What is seen of how processes fail. The job's text in these events is bounded, and masked for secrets.
#pragma once

// A Python exception of the class `name`, with the message `text` and the frames of its traceback, on thread `target`.
#define EVENT_EXCEPTION "exception"
// Its `code`.
enum exception_sighting {
    EXCEPTION_PRINTED,      // by a handler, or by the hook that reports an uncaught one
    EXCEPTION_UNCAUGHT,     // in the main program; the message is only its first argument
    EXCEPTION_ENDS_THREAD,  // printed by what starts a thread
    EXCEPTION_ENDS_PROCESS, // printed by what starts a worker or wraps a program, which then exits
};
// These have the time of the exception that they belong to, and fields like its own.
#define EVENT_REMOTE_EXCEPTION "remote-exception"   // the worker's or the task's, which it passes on
#define EVENT_EARLIER_EXCEPTION "earlier-exception" // the first of those that were being handled when it was raised
// The Python frames of thread `target`, as another thread of its process aborted.
#define EVENT_THREAD_AT_DEATH "thread-at-death"
// The process called exit with the status `target`, other than 0.
#define EVENT_EXIT "exit"

// A call failed with the errno `code`. For a full disk or quota, `text` is the file and `name` its mount point, with
// that file system's free and total bytes; `target` is 1 if it has no inodes left. For EMFILE, `target` is the limit.
#define EVENT_NO_ROOM "no-room"

// At a process's first fatal CUDA error: the kernel `text` had been launched from this stack `code` times since a call
// last showed its stream to be healthy. The latest launch comes first. `target` is 1 if older ones were forgotten.
#define EVENT_UNFINISHED_LAUNCH "unfinished-launch"
// The assertion `text` failed in the device function `name`. The stack is its file and line.
#define EVENT_DEVICE_ASSERT "device-assert"
