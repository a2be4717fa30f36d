#include "record/job/job.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/strings.h"

#define LIBRARY_NAME "libgpuwhy.so"
#define MUSL_BLIND_PREFIX "/$LIB/../../../.."

void inheritance_take(struct inheritance *inheritance) {
    *inheritance = (struct inheritance){0};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inheritance->blocked);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child); // if ignored, wait fails

    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && descriptor != dirfd(folder) && descriptor != STDERR_FILENO)
            *LIST_PUSH(&inheritance->descriptors) = descriptor;
    }
    if (folder) closedir(folder);
    // A standard descriptor that is closed stays so for the job, but none of our files may take its number.
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
}

void inheritance_release(struct inheritance *inheritance) {
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (size_t i = 0; i < inheritance->descriptors.count; i++) {
        int descriptor = inheritance->descriptors.items[i];
        if (descriptor > STDERR_FILENO) close(descriptor);
        if (descriptor < STDERR_FILENO && nothing >= 0) dup3(nothing, descriptor, O_CLOEXEC);
    }
    if (nothing >= 0) close(nothing);
    free(inheritance->descriptors.items);
    inheritance->descriptors.items = NULL;
}

static bool has_musl(void) {
    glob_t loaders;
    if (glob("/lib/ld-musl-*.so.1", GLOB_NOSORT, NULL, &loaders) != 0) return false;
    globfree(&loaders);
    return true;
}

// musl's loader ends a program whose preloaded library needs glibc, but passes over one that it cannot find. Only
// glibc's expands $LIB, which names a folder that the path leaves again.
static char *hidden_from_musl(char *path) {
    if (!has_musl()) return path;
    char *hidden = xprintf(MUSL_BLIND_PREFIX "%s", path);
    free(path);
    return hidden;
}

// Reading a pipe or a device would wait, or take input that is not ours.
static FILE *open_executable(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0 ? fopen(path, "re") : NULL;
}

static FILE *open_program(const char *name) {
    if (strchr(name, '/')) return open_executable(name);
    char *folders = xstrdup(getenv("PATH")), *rest = folders;
    FILE *file = NULL;
    for (const char *folder; !file && (folder = strsep(&rest, ":"));) {
        char *path = xprintf("%s/%s", *folder ? folder : ".", name);
        file = open_executable(path);
        free(path);
    }
    free(folders);
    return file;
}

bool is_32_bit_program(const char *name) {
    unsigned char start[EI_NIDENT] = {0};
    FILE *file = open_program(name);
    bool is_elf = file && fread(start, sizeof start, 1, file) && memcmp(start, ELFMAG, SELFMAG) == 0;
    if (file) fclose(file);
    return is_elf && start[EI_CLASS] == ELFCLASS32;
}

char *find_hook_library(struct error *error) {
    static const char *const PLACES[] = {"", "../lib/gpuwhy/", "../lib64/gpuwhy/"};
    char folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0) {
        fail(error, "/proc is not mounted");
        return NULL;
    }
    folder[path_name(folder) - folder] = '\0';
    for (size_t i = 0; i < COUNT_OF(PLACES); i++) {
        char *guess = xprintf("%s%s" LIBRARY_NAME, folder, PLACES[i]), *path = realpath(guess, NULL);
        free(guess);
        if (!path) continue;
        if (!strpbrk(path, " :$")) return hidden_from_musl(path);
        // LD_PRELOAD has no way to quote these, so the job reaches the file through a descriptor of ours.
        int file = open(path, O_RDONLY | O_CLOEXEC);
        free(path);
        if (file >= 0) return hidden_from_musl(xprintf("/proc/%d/fd/%d", getpid(), file));
    }
    fail(error, LIBRARY_NAME " is neither in %s nor in ../lib/gpuwhy from there", folder);
    return NULL;
}

// Ours goes first, to see calls before the user's own preloads do. An outer gpuwhy's is left out. glibc's checking
// malloc cannot be looked up by name, so calls must reach it without passing through ours.
static char *preload_variable(struct arena *arena, const char *library) {
    const char *value = library;
    char *rest = arena_strdup(arena, getenv("LD_PRELOAD"));
    for (const char *entry; (entry = strsep(&rest, " :"));) {
        char *path = realpath(text_starts(entry, MUSL_BLIND_PREFIX) ? entry + strlen(MUSL_BLIND_PREFIX) : entry, NULL);
        const char *name = path_name(path ? path : entry);
        if (text_starts(name, "libc_malloc_debug.so"))
            value = arena_printf(arena, "%s:%s", entry, value);
        else if (*entry && !text_is(name, LIBRARY_NAME))
            value = arena_printf(arena, "%s:%s", value, entry);
        free(path);
    }
    return arena_printf(arena, "LD_PRELOAD=%s", value);
}

// AddressSanitizer refuses to start behind another library, though ours passes every call on to it.
static char *sanitizer_variable(struct arena *arena) {
    const char *given = or_empty(getenv("ASAN_OPTIONS"));
    return arena_printf(arena, "ASAN_OPTIONS=verify_asan_link_order=0%s%s", *given ? ":" : "", given);
}

static char **job_environment(struct arena *arena, const char *library, const struct shared *shared) {
    if (!library || !shared) return environ;
    size_t count = 0, kept = 0;
    while (environ[count]) count++;
    char **variables = arena_alloc(arena, count + 4, sizeof *variables);
    for (size_t i = 0; i < count; i++)
        if (!text_starts(environ[i], "LD_PRELOAD=") && !text_starts(environ[i], WIRE_VARIABLE "=") &&
            !text_starts(environ[i], "ASAN_OPTIONS="))
            variables[kept++] = environ[i];
    variables[kept++] = preload_variable(arena, library);
    variables[kept++] = sanitizer_variable(arena);
    variables[kept] = arena_printf(arena, WIRE_VARIABLE "=%s", shared->address);
    return variables;
}

int bare_fork(int signal_at_exit) {
    return (int)syscall(SYS_clone, (long)signal_at_exit, 0L, 0L, 0L, 0L);
}

static _Noreturn void become_job(char **command, char **environment, const struct inheritance *inheritance,
                                 int report) {
    recv(report, &(char){0}, 1, 0); // until it has its group and its terminal
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
    execvpe(command[0], command, environment);
    int cause = errno;
    _exit(write(report, &cause, sizeof cause) < 0 ? 125 : 127);
}

int job_start(char **command, const struct inheritance *inheritance, struct relay *relay, const char *library,
              const struct shared *shared, int *exit_status, struct error *error) {
    int report[2];
    *exit_status = 125;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, report) != 0)
        return fail(error, "cannot start the job: %s", strerror(errno));
    prctl(PR_SET_CHILD_SUBREAPER, 1); // orphans stay our descendants, whose stacks we may read
    struct arena arena = {0};
    char **environment = job_environment(&arena, library, shared);
    int pid = bare_fork(SIGCHLD), cause = errno; // an outer gpuwhy's fork handlers must not claim the job
    if (pid == 0) close(report[0]);
    if (pid == 0) become_job(command, environment, inheritance, report[1]);
    arena_free(&arena);
    close(report[1]);
    if (pid > 0) relay_start(relay, pid);
    shutdown(report[0], SHUT_WR);
    bool exec_failed = pid > 0 && read(report[0], &cause, sizeof cause) == sizeof cause;
    close(report[0]);
    if (pid < 0) return fail(error, "cannot start the job: %s", strerror(cause));
    if (!exec_failed) return pid;
    relay_job_ended(relay); // it has been given the terminal
    waitpid(pid, NULL, 0);
    *exit_status = cause == ENOENT ? 127 : 126;
    return fail(error, "%s: %s", command[0],
                cause == ENOENT && !strchr(command[0], '/') ? "command not found" : strerror(cause));
}

void exit_like(int wait_status) {
    fflush(NULL);
    if (!WIFSIGNALED(wait_status)) _exit(WEXITSTATUS(wait_status));
    int number = WTERMSIG(wait_status);
    prctl(PR_SET_DUMPABLE, 0); // our core must not replace the job's
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    _exit(128 + number);
}
