#include "record/job/commands.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"

enum { CLOSE_ON_EXEC = 1 }; // MFD_CLOEXEC, which old headers lack

static int sessions[64];
static size_t started;

bool command_owns_session(int session) {
    for (size_t i = 0; i < COUNT_OF(sessions) && i < started; i++)
        if (sessions[i] == session) return true;
    return false;
}

static _Noreturn void become_command(const char *command, int input) {
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (setsid() >= 0 && dup2(input, STDIN_FILENO) >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
        execl("/bin/sh", "sh", "-c", command, NULL);
    _exit(127);
}

// The input is a file and not a pipe, so that a command that does not read it holds nothing up.
bool command_start(const char *command, const char *input, struct error *error) {
    int file = (int)syscall(SYS_memfd_create, "finding", CLOSE_ON_EXEC);
    int pid = file >= 0 && pwrite(file, input, strlen(input), 0) >= 0 ? fork() : -1;
    if (!pid) become_command(command, file);
    if (pid < 0) fail(error, "cannot start it: %s", strerror(errno));
    if (pid > 0) sessions[started++ % COUNT_OF(sessions)] = pid;
    if (file >= 0) close(file);
    return pid > 0;
}
