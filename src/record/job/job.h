// Starts the job so that it cannot tell, but for three environment variables, that gpuwhy stands between it and its
// caller.
#pragma once
#include <signal.h>

#include "base/alloc.h"
#include "base/error.h"
#include "record/job/shared.h"
#include "record/job/signals.h"

// What gpuwhy was started with, and the job must be too.
struct inheritance {
    sigset_t blocked;
    struct sigaction on_child;
    LIST(int) descriptors; // all but standard error
};

// Call it first, before any descriptor is opened or thread started. It blocks every signal in gpuwhy.
void inheritance_take(struct inheritance *inheritance);
// Once the job has its own copies: ours would keep its pipes from closing.
void inheritance_release(struct inheritance *inheritance);

// Whether the command is a program whose loader would complain about the library, on the job's standard error.
bool is_32_bit_program(const char *name);
// libgpuwhy.so, in a form that LD_PRELOAD can hold. To be freed; NULL on failure.
char *find_hook_library(struct error *error);

// Gives the pid, or 0 with the error and *exit_status as a shell's. `library` and `shared` may both be NULL.
int job_start(char **command, const struct inheritance *inheritance, struct relay *relay, const char *library,
              const struct shared *shared, int *exit_status, struct error *error);

// fork without the C library's handlers. The child may call only what is safe in a signal handler.
int bare_fork(int signal_at_exit);

// Ends gpuwhy as the job ended, by the same signal if it was one.
_Noreturn void exit_like(int wait_status);
