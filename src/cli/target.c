#include "cli/target.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "probe/process.h"
#include "record/glance.h"
#include "rules/stalled/stacks.h"

// /proc also answers for a thread's id, which `top -H` and `htop` show. 0 if there is no such thing.
static int process_of(int id) {
    struct buffer status = {0};
    const char *found =
        file_read(&status, 4096, "/proc/%d/status", id) ? strstr(buffer_text(&status), "\nTgid:") : NULL;
    int pid = found ? (int)strtol(found + strlen("\nTgid:"), NULL, 10) : 0;
    buffer_free(&status);
    return pid;
}

static bool may_watch(int pid, struct error *error) {
    struct process_stat stat;
    if (!process_stat_read(pid, &stat)) return fail(error, "there is no process %d", pid);
    if (pid == getpid()) return fail(error, "process %d is gpuwhy itself", pid);
    if (stat.state == 'Z' && stat.threads <= 1) return fail(error, "process %d has already ended", pid);
    if (kill(pid, 0) == 0 || errno != EPERM) return true;
    char *user = process_user(pid);
    fail(error, "process %d belongs to %s: attach as that user, or with sudo", pid, user ? user : "another user");
    free(user);
    return false;
}

int find_target(int id, struct error *error) {
    int group = process_of(id), pid = group ? group : id;
    return may_watch(pid, error) ? pid : 0;
}

int pid_in_argument(const char *argument) {
    long number =
        argument[strspn(argument, "0123456789")] || access(argument, F_OK) == 0 ? 0 : strtol(argument, NULL, 10);
    return number <= INT_MAX ? (int)number : 0;
}

void list_stacks_now(int pid, struct stack_listing *listing) {
    struct model *model = model_new();
    record_glance(pid, model_sink(model));
    list_stacks(model, true, listing);
    model_free(model);
}
