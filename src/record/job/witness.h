// Idle processes that tell gpuwhy which signals their process group got, as a signal does not say how it was addressed.
#pragma once
#include <stdbool.h>

struct witnesses {
    int pid;                    // of the one in the job's group; 0 if there is none
    int job_socket, own_socket; // the second is -1 unless the job is to lead a group of its own
};

struct witness_report {
    int signal; // 0 for an answer
    int sender; // 0 for the kernel
    double when;
};

// What gpuwhy tells a witness. Each reports all that it has got so far, and then answers.
struct witness_news {
    int job;
    bool is_stopping; // the witness is to continue gpuwhy once the job has been continued
};

// Before the job starts, with every signal blocked. A lone witness ends when gpuwhy does.
// With `for_two_groups`, the job's group also gets the SIGSTOP or SIGKILL that gpuwhy's gets. If the job leaves
// processes in it, the witnesses stay until those have ended, and pass every signal on.
struct witnesses witnesses_start(bool for_two_groups);
void witnesses_stop(struct witnesses *witnesses, int job);

bool witness_tell(int socket, struct witness_news news);
bool witness_read(int socket, struct witness_report *report, int timeout_ms);
