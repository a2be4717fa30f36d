// What is looked at more closely while a process seems to be waiting: locks, tasks, checks and collectives.
#pragma once

// Of the run and of a process. Like METRIC_QUIET_SECONDS, but what is done by the clock does not end it: the output,
// light work and brief children of a thread that sleeps in a loop.
#define METRIC_UNMOVED_SECONDS "threads.unmoved_seconds"
// Of a process, likewise: the longest for which its main thread in the user's code, or another thread at a lock of the
// user's, has been in one wait without an answer.
#define METRIC_BLOCKED_SECONDS "threads.blocked_seconds"

// Thread `target` made the call `name` on the path or address `text` `bytes` times, and got the errno `code` or 0.
// It did nothing new from the event's time on, and this is sent again as that goes on.
#define EVENT_REPEATED_CHECK "repeated-check"
#define CHECK_READS "read" // the name for opening a file to read it

// The events of the next three kinds that have its time are the latest look into a Python process's objects.
#define EVENT_INSPECTION "inspection"
// Thread `target`, or the task with the negated number, has waited for `bytes` milliseconds on an object of the class
// `name`. For a lock, `code` is the thread that holds it in a `with`, or 0. Otherwise `text` lists the threads
// and tasks whose code and variables can reach it.
#define EVENT_PYTHON_WAIT "python-wait"
#define WAITED_LOCK "lock" // stands for the class of any lock
// Thread `target`, or the task with the negated number, sleeps on the channel `code` or 0, with a timeout if `bytes` is
// 1. It can reach those that `text` lists. A channel is a semaphore or a pipe between processes, and its number is the
// same in all of them.
#define EVENT_CHANNELS "channels"
#define ANY_CHANNEL "*" // for a list, where the search was cut short
// The asyncio task or failed future with the number `target`. `code` is the number of the task that awaits it, or 0,
// and `bytes` its state. It has its name and its chain of awaits, or an exception's class, message and traceback.
#define EVENT_TASK "task"
enum task_state { TASK_PENDING, TASK_MAIN, TASK_FAILED };

// The events of the next kind that have its time are all of the process's threads, at a stall.
#define EVENT_ALL_THREADS "all-threads"
// Thread `target`, named `name`, waits for the pid or thread `code`. `text` has an activity's state, call, object and
// detail, a line each.
#define EVENT_THREAD "thread"

// The process is rank `target` of `bytes` in the NCCL communicator with the id `name`, and has made `code` collectives
// on it. The time is that at which its last call was first seen.
#define EVENT_COMMUNICATOR "communicator"
// Its collective number `code`, from 1, on the communicator `name`: `text` is the operation and the type, `bytes` the
// number of items, and `target` the root or -1. The latest are recorded whenever the calls pause, and at the end.
#define EVENT_COLLECTIVE "collective"
// Likewise its last send or receive with the rank `target`, of which there have been `code`.
#define EVENT_TRANSFER "transfer"
enum { TRANSFER_PEERS = 64 }; // a rank that has more loses some
#define OPERATION_SEND "send"
#define OPERATION_RECEIVE "receive"

#define FACT_KILLED_ON_STALL "run.killed_on_stall" // "1" once --kill-on-stall has acted
