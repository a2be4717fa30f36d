// The basics of a process, from /proc.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/buffer.h"

struct process_stat {
    char name[64];
    char state;
    bool is_exiting;
    int parent, session, threads;
    int wait_status; // of a zombie; -1 where the kernel does not say
    double cpu_seconds;
    uint64_t minor_faults, major_faults, resident_bytes, virtual_bytes;
    uint64_t start_ticks; // since boot; with the pid, it identifies the process
    uint64_t image;       // differs after exec; 0 when it may not be read
};

bool process_stat_parse(const char *text, struct process_stat *stat);
bool process_stat_read(int pid, struct process_stat *stat);

typedef LIST(int) pid_list;
void process_list(pid_list *pids); // replaces the list's contents
long process_newest_pid(void);     // the last pid that the kernel gave out; 0 when unknown

double process_started_wall(int pid); // by clock_wall; INFINITY if unknown
char *process_directory(int pid);     // to be freed; NULL when unknown
char *process_user(int pid);          // likewise
char *user_name(unsigned uid);        // to be freed; the number, if it has no name

// A short name from arguments that each end in a NUL: the script's for Python, else the program's. To be freed.
char *process_short_name(const char *arguments, size_t length);
