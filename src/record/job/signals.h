// Gives the job the place that gpuwhy was given: its signals, once each, its process group and its terminal.
//
// Where gpuwhy is one of a group, so is the job. Where gpuwhy leads one, as under an interactive shell, the job leads
// one of its own and holds the terminal, and what either group gets is repeated in the other. A witness in each group
// tells a signal to a group, or to every process, from one to gpuwhy alone.
#pragma once
#include <stdbool.h>

struct relay;

struct received_signal {
    int number, sender;
    double when; // by clock_monotonic
};

struct relay *relay_open(void);               // before the job starts, with every signal blocked
int relay_witness(const struct relay *relay); // the pid of gpuwhy's helper, which is no part of the job; 0 for none
// Before the job starts its program. From now on signals are passed on, on a thread that sampling cannot hold up.
// Once Ctrl-Z has stopped the job, gpuwhy stops too, so that the shell takes the terminal back.
void relay_start(struct relay *relay, int job);
// Takes the next signal that has been handled, for the recording.
bool relay_next(struct relay *relay, struct received_signal *received);
// Call it often: it does the work of that thread, where none could be started.
void relay_tend(struct relay *relay);
// Before the job is reaped, as its pid may then be given to another.
void relay_job_ended(struct relay *relay);
void relay_close(struct relay *relay);
