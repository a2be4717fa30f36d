// What /proc says of one thread. Nothing here stops or wakes it.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

struct thread_id {
    int pid, tid;
};

struct thread_status {
    char name[16];
    char state;      // as in ps: R, S, D, T, t, Z
    uint64_t sleeps; // how often it has gone to sleep: unchanged for as long as one wait lasts
};

// Through read and write calls of any kind of file, but not send and recv.
struct transfers {
    uint64_t read, written, writes;
};

typedef LIST(int) id_list;

// Each gives false if the thread has gone, or the kernel will not tell.
bool thread_status_read(struct thread_id thread, struct thread_status *status);
bool thread_transfers(struct thread_id thread, struct transfers *transfers);
bool process_transfers(int pid, struct transfers *transfers);
bool thread_exists(struct thread_id thread);
// Appends the numbers in /proc/PID/FOLDER ("task", "fd"), `limit` at most.
void process_numbers(int pid, const char *folder, size_t limit, id_list *ids);

// These give NAN where the kernel keeps no such figure.
double thread_seconds_queued(struct thread_id thread);    // ready to run but without a CPU, so far
double thread_seconds_asleep(struct thread_id thread);    // since it last ran
uint64_t thread_cpu_nanoseconds(struct thread_id thread); // 0 when unknown
