#include "knowledge/signals.h"

#include <signal.h>

#include "base/alloc.h"

#define FIND_THE_LINE \
    "to find the line, run it under gdb or built with `-fsanitize=address`, or with `-X faulthandler` if it is Python"

static const struct fault SIGNALS[] = {
    {SIGSEGV, "SIGSEGV", "it used an invalid address, or overflowed its stack", FIND_THE_LINE},
    {SIGBUS, "SIGBUS", "it touched a mapped file that is shorter than its mapping, or on a full disk",
     "check that no mapped file or library is truncated or replaced while the job runs"},
    {SIGFPE, "SIGFPE", "an integer was divided by zero", FIND_THE_LINE},
    {SIGILL, "SIGILL", "it ran an instruction that this CPU lacks, or a trap",
     "use a build for this CPU (not `-march=native` from another machine); otherwise " FIND_THE_LINE},
    {SIGABRT, "SIGABRT", "it aborted", "read the last lines of its standard error, which say why it gave up"},
    {SIGTRAP, "SIGTRAP", "it reached a breakpoint or a trap", FIND_THE_LINE},
    {SIGSYS, "SIGSYS", "it made a system call that its sandbox forbids", "check the container's seccomp profile"},
    {SIGXCPU, "SIGXCPU", "it used up its CPU time", "raise `ulimit -t`"},
    {SIGXFSZ, "SIGXFSZ", "it wrote a file past the size limit", "raise `ulimit -f`"},
    {SIGKILL, "SIGKILL", "nothing shows that memory was short",
     "find who sent it: look at the scheduler's log (a time limit, preemption) and at `dmesg`"},
};

const struct fault *signal_fault(int signal) {
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        if (SIGNALS[i].code == signal) return &SIGNALS[i];
    return NULL;
}
