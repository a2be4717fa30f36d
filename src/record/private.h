// The recorder's own state, which samplers do not see.
#pragma once
#include "probe/process.h"
#include "record/recorder.h"
#include "record/ticks.h"

// A process's row with the text that it borrows.
struct process_text {
    char *name, *command, *user;
};

struct member_private {
    struct process_text text;
    struct slot_reader *reader; // NULL unless hooked
    uint32_t slot_index;
    uint64_t start_ticks, image;
    double image_since;     // when it started its current program
    double launches_before; // by its earlier programs
    bool named, gone;
    bool is_supervisor; // a nested `gpuwhy run`, which records its own job
};

// An ended process, kept so that its parent can still tell us how it ended.
struct past_process {
    struct row_process row;
    struct process_text text;
};

struct recorder_private {
    struct recorder_options options;
    struct recorder_requests no_requests;
    char *user;
    int last_id[ROW_FORGET]; // by kind of row

    struct map sent;           // process id -> struct sent_rows *
    struct map frames, stacks; // hash -> id
    struct map cells;          // a hash of a process and a file name -> the name of that cell
    struct map neighbours;     // pid -> process id
    LIST(char *) device_uuids; // by index
    bool devices_known;        // NVML has listed them, or never will

    struct map members_by_pid;
    struct map strangers; // pids that were looked at and are not the job's
    pid_list pids;
    long newest_pid;
    double scanned_at;
    uint64_t own_start_ticks;
    LIST(struct member *) leaving; // ended since the last tick
    LIST(struct past_process) past;
    size_t forgotten;

    double cpu_credit, cpu_per_tick, last_tick;
};

static inline int next_id(struct recorder *recorder, enum row_kind kind) {
    return ++recorder->own->last_id[kind];
}

// emit.c
void record_range(struct recorder *recorder, struct row_series key, double value, double low, double high);
// The index of a device that the hooks saw. `uuid` may be NULL.
int record_hooked_device(struct recorder *recorder, const char *uuid, int ordinal, double total_bytes);
void record_forget(struct recorder *recorder, int process);
void emit_release(struct recorder *recorder);

// tree.c
void tree_start(struct recorder *recorder);
// Finds new processes and slots, and moves members that have ended to `leaving`.
void tree_refresh(struct recorder *recorder);
void tree_retire(struct recorder *recorder, struct member *member); // releases it
void tree_note_status(struct recorder *recorder, int pid, int wait_status);
void tree_release(struct recorder *recorder);
