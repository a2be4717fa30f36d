// What is sampled of the job's threads, and of its progress.
//
// Activities cover each process's main thread, its Python threads and threads that wait for the GPU. While the job
// makes no progress they also cover a native program's other threads, and stacks gain their native frames.
#pragma once

// An activity's `state`.
#define STATE_RUNNING "running"
#define STATE_SLEEPING "sleeping"
#define STATE_DISK "disk"       // uninterruptible
#define STATE_STOPPED "stopped" // by a signal, or by a debugger

// An activity's `object`, with what its `detail` and `peer` then hold. It is NULL when unknown.
#define OBJECT_GPU "gpu"               // the last kernel launched, mangled, once the wait has lasted
#define OBJECT_LOCK "lock"             // any futex; the peer is the thread that holds the mutex or is being joined
#define OBJECT_TIMER "timer"           // one sleep; its length in seconds
#define OBJECT_POLL_LOOP "poll-loop"   // only in older recordings: a loop whose source showed that it only waited
#define OBJECT_PACED_LOOP "paced-loop" // a pause in a loop
#define OBJECT_SIGNAL "signal"
#define OBJECT_CHILD "child"         // the peer is its pid
#define OBJECT_FILE "file"           // the path
#define OBJECT_FILE_LOCK "file-lock" // the path
#define OBJECT_STDIN "stdin"         // the path of a terminal
#define OBJECT_PIPE "pipe"           // "read" or "write"; the peer is the pid at the other end
#define OBJECT_SOCKET "socket"       // a Unix socket, or any socket that has not been looked up
#define OBJECT_NETWORK "network"     // the remote address; the peer is the pid at the other end
#define OBJECT_LISTENER "listener"   // the address at which clients are awaited
#define OBJECT_EVENT "event"         // descriptors of another kind, or that could not be read
#define OBJECT_DEBUGGER "debugger"
#define OBJECT_COLLECTOR "collector" // of a running thread: Python is collecting garbage

#define OWNER_HAS_ENDED \
    "owner-ended" // the detail of an OBJECT_LOCK that, if it is a mutex, names a thread that is gone

// Of the run. Seconds since the job last made progress; 0 until that is a quarter of FACT_STALL_AFTER.
#define METRIC_QUIET_SECONDS "job.quiet_seconds"
// Of the run, so far: the scheduling periods of the job's cgroup, and those in which it used up its CPU quota.
#define METRIC_CPU_PERIODS "cpu.periods"
#define METRIC_CPU_THROTTLED_PERIODS "cpu.throttled_periods"
// Of the run, so far: seconds for which main threads were ready to run but had no CPU.
#define METRIC_CPU_QUEUED_SECONDS "cpu.queued_seconds"

// Facts of the run.
#define FACT_CPU_QUOTA "cpu.quota"     // in cores; absent without one
#define FACT_CPU_ALLOWED "cpu.allowed" // the number of CPUs that the job's first process may run on
#define FACT_CPU_ONLINE "cpu.online"

// Facts of a process.
#define FACT_MAIN_ASLEEP "threads.main_asleep"   // seconds for which its main thread had slept when gpuwhy attached
#define FACT_ALL_ASLEEP "threads.all_asleep"     // likewise, but for all the threads that could be doing its work
#define FACT_STACKS_REFUSED "threads.refused"    // "1" if the kernel does not let gpuwhy read its memory
#define FACT_SCRIPT_POLLS "threads.script_polls" // only in older recordings: "1" for a shell whose script polled
#define FACT_WINDOW_TOOLKIT "threads.toolkit"    // "Tk", "Qt"...: loaded when the job made no progress

// A wait for the GPU in the driver call `name`, with its stack. Sent about whenever the number of waits has doubled.
#define EVENT_GPU_WAIT_SAMPLE "gpu-wait-sample"
