#include "record/job/commands.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

static int sessions[64];
static size_t started;

bool command_owns_session(int session) {
    for (size_t i = 0; i < COUNT_OF(sessions) && i < started; i++)
        if (sessions[i] == session) return true;
    return false;
}

// The input is a file and not a pipe, so that a command that does not read it holds nothing up.
bool command_start(const char *command, const char *input, struct error *error) {
    int file = memfd_create("finding", MFD_CLOEXEC), pid = 0;
    int failure = file < 0 || pwrite(file, input, strlen(input), 0) < 0 ? errno : 0;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, file, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    char *arguments[] = {"sh", "-c", (char *)command, NULL};
    if (!failure) failure = posix_spawn(&pid, "/bin/sh", &actions, &attributes, arguments, environ);
    if (!failure) sessions[started++ % COUNT_OF(sessions)] = pid;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (file >= 0) close(file);
    return !failure || fail(error, "cannot start /bin/sh: %s", strerror(failure));
}
