#include "probe/thread/status.h"

#include <dirent.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

enum { LONGEST_FILE = 16384 };

static struct buffer text; // reused, as threads are read many times a second

static bool read_thread_file(struct thread_id thread, const char *name) {
    return file_read(&text, LONGEST_FILE, "/proc/%d/task/%d/%s", thread.pid, thread.tid, name) && text.length;
}

static const char *after(const char *label) {
    const char *found = strstr(buffer_text(&text), label);
    return found ? found + strlen(label) : "";
}

static uint64_t number_after(const char *label) {
    return strtoull(after(label), NULL, 10);
}

bool thread_status_read(struct thread_id thread, struct thread_status *status) {
    if (!read_thread_file(thread, "status")) return false;
    *status =
        (struct thread_status){.state = *after("\nState:\t"), .sleeps = number_after("\nvoluntary_ctxt_switches:")};
    const char *name = after("Name:\t");
    snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(name, "\n"), name);
    return status->state != '\0';
}

static bool parse_transfers(struct transfers *transfers) {
    *transfers = (struct transfers){number_after("rchar:"), number_after("wchar:"), number_after("syscw:")};
    return true;
}

bool thread_transfers(struct thread_id thread, struct transfers *transfers) {
    return read_thread_file(thread, "io") && parse_transfers(transfers);
}

bool process_transfers(int pid, struct transfers *transfers) {
    return file_read(&text, LONGEST_FILE, "/proc/%d/io", pid) && parse_transfers(transfers);
}

bool thread_exists(struct thread_id thread) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d", thread.pid, thread.tid);
    return thread.tid > 0 && access(path, F_OK) == 0;
}

void process_numbers(int pid, const char *folder, size_t limit, id_list *ids) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, folder);
    DIR *listing = opendir(path);
    if (!listing) return;
    for (const struct dirent *entry; ids->count < limit && (entry = readdir(listing));)
        if (entry->d_name[0] != '.') *LIST_PUSH(ids) = (int)strtol(entry->d_name, NULL, 10);
    closedir(listing);
}

double thread_seconds_queued(struct thread_id thread) {
    return read_thread_file(thread, "schedstat") ? (double)number_after(" ") * 1e-9 : NAN;
}

// Numbered as in proc(5), from 3 on. The name before them may hold spaces and brackets.
static double stat_field(int number) {
    const char *field = strrchr(buffer_text(&text), ')');
    for (int i = 2; field && i < number; i++) field = strchr(field + 1, ' ');
    return field ? strtod(field, NULL) : NAN;
}

uint64_t thread_cpu_nanoseconds(struct thread_id thread) {
    return read_thread_file(thread, "schedstat") ? number_after("") : 0;
}

static double last_ran_at(struct thread_id thread) {
    const char *colon = read_thread_file(thread, "sched") ? strchr(after("\nse.exec_start"), ':') : NULL;
    return colon ? strtod(colon + 1, NULL) * 1e-3 : NAN;
}

// The scheduler stamps a thread with a clock that is each CPU's own, so we go to that CPU to read the time there.
double thread_seconds_asleep(struct thread_id thread) {
    enum { LAST_CPU = 39 };
    double cpu = read_thread_file(thread, "stat") ? stat_field(LAST_CPU) : NAN;
    cpu_set_t before, there;
    if (!(cpu >= 0 && cpu < CPU_SETSIZE) || sched_getaffinity(0, sizeof before, &before) != 0) return NAN;
    CPU_ZERO(&there);
    CPU_SET((size_t)cpu, &there);
    if (sched_setaffinity(0, sizeof there, &there) != 0) return NAN;
    double now = last_ran_at((struct thread_id){getpid(), (int)syscall(SYS_gettid)});
    sched_setaffinity(0, sizeof before, &before);
    double then = last_ran_at(thread);
    if (!(then > 0 && now > 0)) return NAN;
    return fmax(now - then, 0);
}
