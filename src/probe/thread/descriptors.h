// What another process's file descriptors are.
#pragma once
#include "probe/thread/wait.h"

// Makes the descriptor the object of the wait, unless the wait has a more telling one already.
void wait_add_descriptor(struct thread_wait *wait, int pid, int descriptor);
void wait_add_epoll(struct thread_wait *wait, int pid, int descriptor);

struct open_end {
    uint64_t inode;
    int descriptor;
    bool is_socket;
};

typedef LIST(struct open_end) end_list;

// Appends the pipes and sockets that a process has open.
void process_ends(int pid, end_list *ends);
bool is_open_for(int pid, int descriptor, bool writing); // or else for reading only
