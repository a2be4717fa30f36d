// Records a process tree, tick by tick.
#pragma once
#include <stdbool.h>

#include "record/job/shared.h"
#include "record/requests.h"
#include "schema/rows.h"

struct recorder_options {
    struct row_sink sink;
    struct recorder_requests *requests; // may be NULL
    int pid;                            // the job's first process
    double started;                     // by clock_monotonic; time 0 of the recording
    double stall_after;
    const char *label, *suppress;
    bool attached; // gpuwhy did not start the job, whose processes then count from time 0

    bool is_glance; // only threads are sampled, which spares the start of NVML

    // For a job that gpuwhy started.
    struct shared *shared; // NULL without hooks
    const char *unhooked;  // why there are none
    char **command;
    int helper_pid; // a child of ours that is not the job's
};

struct recorder;

struct recorder *recorder_open(struct recorder_options options);
double recorder_tick(struct recorder *recorder);          // gives the seconds until the next is due
bool recorder_job_lives(const struct recorder *recorder); // its first process, as of the last tick
size_t recorder_member_count(const struct recorder *recorder);
// For a child that we reaped, as nobody else can see how it ended.
void recorder_reaped(struct recorder *recorder, int pid, int wait_status);
// A signal that was meant for the job. `when` is by clock_monotonic, and `sender` is 0 for the terminal.
void recorder_signalled(struct recorder *recorder, int signal, int sender, double when);
void recorder_kill(struct recorder *recorder, int signal); // every process of the job, as of the last tick
// Takes a last sample, marks the recording as finished and releases the recorder.
void recorder_close(struct recorder *recorder);
