// What a blocked thread waits for, from its system call and that call's arguments.
#pragma once
#include "probe/thread/memory.h"
#include "probe/thread/status.h"

// Where a thread waits on several descriptors at once, the later kind here is the one that counts.
enum wait_kind {
    WAIT_UNKNOWN,
    WAIT_LOCK,
    WAIT_TIMER,
    WAIT_SIGNAL,
    WAIT_CHILD,
    WAIT_FILE_LOCK,
    WAIT_EVENT, // an eventfd and the like, or descriptors that could not be looked at
    WAIT_GPU,
    WAIT_FILE,
    WAIT_PIPE,
    WAIT_SOCKET,
    WAIT_STDIN,
    WAIT_KIND_COUNT
};

enum { WAIT_MOST_SOCKETS = 32 };

struct thread_wait {
    char call[40];
    enum wait_kind kind;
    uint64_t stack_pointer, program_counter; // 0 unless the kernel showed the call
    double timeout;                          // INFINITY for none, NAN when unknown
    bool is_relative;                        // the timeout counts from the start of the wait, and not from now
    bool accepts, writes, has_timerfd, owner_is_gone;
    int peer; // the child, or the thread that holds the mutex or is being joined
    char detail[256];
    uint64_t futex;                      // its address
    uint64_t pipe;                       // its inode
    uint64_t sockets[WAIT_MOST_SOCKETS]; // their inodes
    size_t socket_count;
};

// False if the thread turns out to be running. Where the call is kept from us, the kind comes from the kernel function
// in which the thread sleeps.
bool thread_wait_read(struct thread_id thread, struct remote *remote, struct thread_wait *wait);
