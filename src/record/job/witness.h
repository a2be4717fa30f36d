// Idle processes that tell gpuwhy which signals their process group got, as a signal does not say how it was addressed.
#pragma once
#include <stdbool.h>

struct witnesses {
    int pid;                    // of the one in the job's group; 0 if there is none
    int job_socket, own_socket; // the second is -1 unless the job is to lead a group of its own
};

struct witness_report {
    int signal; // 0 for the answer to witness_ask
    int sender; // 0 for the kernel
    double when;
};

// Before the job starts, with every signal blocked. They end when gpuwhy does, however that happens.
// With `for_two_groups`, the one in the job's group also repeats there the SIGSTOP or SIGKILL that gpuwhy's group gets.
struct witnesses witnesses_start(bool for_two_groups);
void witnesses_stop(struct witnesses *witnesses);

bool witness_ask(int socket); // it reports all that it has got so far, and then answers
bool witness_read(int socket, struct witness_report *report, int timeout_ms);
