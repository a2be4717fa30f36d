// Passes the signals that gpuwhy gets on to the job, once each, on a thread that sampling cannot hold up.
//
// The job shares gpuwhy's process group, so Ctrl-C, killpg and a scheduler that signals every process reach it by
// themselves; passing those on would deliver them twice. A signal does not say how it was addressed, so an idle
// process of ours stands in the group as a witness: what it got too, the job got.
#pragma once
#include <stdbool.h>

struct relay;

struct received_signal {
    int number, sender;
    double when; // by clock_monotonic
};

// Before the job starts, with every signal blocked. The witness overwrites its copy of `arguments`, main's own.
struct relay *relay_open(char **arguments);
int relay_witness(const struct relay *relay); // its pid; 0 if there is none
void relay_start(struct relay *relay, int job);
// Takes the next signal that has been handled, for the recording.
bool relay_next(struct relay *relay, struct received_signal *received);
// After Ctrl-Z has stopped the job, stops gpuwhy too, so that the shell takes the terminal back.
void relay_follow_stop(struct relay *relay);
// Before the job is reaped, as its pid may then be given to another.
void relay_job_ended(struct relay *relay);
void relay_close(struct relay *relay);
