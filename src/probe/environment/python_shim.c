#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "probe/environment/python_env.h"

static bool is_script(const char *path) {
    struct buffer start = {0};
    bool result = file_read(&start, 2, "%s", path) && text_is(start.data, "#!");
    buffer_free(&start);
    return result;
}

static pid_t ask_for_path(const char *shim, int output) {
    char *const arguments[] = {(char *)shim, "-c", "import sys; print(sys.executable)", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    int failure = posix_spawn(&child, shim, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure ? 0 : child;
}

const char *python_behind_shim(struct arena *arena, const char *interpreter, double patience) {
    int ends[2];
    if (!text_starts(path_name(interpreter), "python") || !is_script(interpreter) || pipe2(ends, O_CLOEXEC) != 0)
        return interpreter;
    pid_t child = ask_for_path(interpreter, ends[1]);
    close(ends[1]);
    char answer[PATH_MAX] = "";
    if (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, (int)(patience * 1000)) <= 0 ||
        read(ends[0], answer, sizeof answer - 1) < 0)
        answer[0] = '\0';
    close(ends[0]);
    if (child && kill(child, SIGKILL) == 0) waitpid(child, NULL, 0);
    return *answer == '/' ? arena_printf(arena, "%.*s", (int)strcspn(answer, "\n"), answer) : interpreter;
}
