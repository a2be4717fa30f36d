#include "probe/process.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/strings.h"

// Field numbers as in proc(5).
enum {
    PARENT = 4,
    SESSION = 6,
    FLAGS = 9,
    MINOR_FAULTS = 10,
    MAJOR_FAULTS = 12,
    USER_TIME = 14,
    SYSTEM_TIME = 15,
    THREADS = 20,
    START_TIME = 22,
    VIRTUAL_SIZE = 23,
    RESIDENT_PAGES = 24,
    CODE_START = 26,
    STACK_START = 28,
    EXIT_STATUS = 52,
};

enum { FLAG_EXITING = 4 }; // PF_EXITING

bool process_stat_parse(const char *text, struct process_stat *stat) {
    const char *open = strchr(text, '('), *close = strrchr(text, ')'); // the name may hold anything
    if (!open || !close || close < open || close[1] != ' ' || !close[2]) return false;
    uint64_t fields[EXIT_STATUS + 1] = {0};
    int next = PARENT;
    for (const char *at = close + 3; *at == ' ' && next <= EXIT_STATUS; next++) {
        char *end;
        fields[next] = strtoull(at + 1, &end, 10);
        at = end;
    }
    if (next <= RESIDENT_PAGES) return false;
    *stat = (struct process_stat){
        .state = close[2],
        .is_exiting = fields[FLAGS] & FLAG_EXITING,
        .parent = (int)fields[PARENT],
        .session = (int)fields[SESSION],
        .threads = (int)fields[THREADS],
        .wait_status = next > EXIT_STATUS && close[2] == 'Z' ? (int)fields[EXIT_STATUS] : -1,
        .cpu_seconds = (double)(fields[USER_TIME] + fields[SYSTEM_TIME]) / (double)sysconf(_SC_CLK_TCK),
        .minor_faults = fields[MINOR_FAULTS],
        .major_faults = fields[MAJOR_FAULTS],
        .resident_bytes = fields[RESIDENT_PAGES] * (uint64_t)getpagesize(),
        .virtual_bytes = fields[VIRTUAL_SIZE],
        .start_ticks = fields[START_TIME],
        .image = fields[STACK_START] ? hash_number(fields[CODE_START], fields[STACK_START]) : 0,
    };
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(close - open - 1), open + 1);
    return true;
}

bool process_stat_read(int pid, struct process_stat *stat) {
    struct buffer text = {0};
    bool read = file_read(&text, 2048, "/proc/%d/stat", pid) && process_stat_parse(buffer_text(&text), stat);
    buffer_free(&text);
    return read;
}

void process_list(pid_list *pids) {
    pids->count = 0;
    DIR *folder = opendir("/proc");
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (isdigit((unsigned char)entry->d_name[0])) *LIST_PUSH(pids) = (int)strtol(entry->d_name, NULL, 10);
    closedir(folder);
}

long process_newest_pid(void) {
    struct buffer text = {0};
    const char *last = file_read(&text, 256, "/proc/loadavg") ? strrchr(buffer_text(&text), ' ') : NULL;
    long pid = last ? strtol(last, NULL, 10) : 0;
    buffer_free(&text);
    return pid;
}

char *process_directory(int pid) {
    char link[64], target[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/cwd", pid);
    ssize_t length = readlink(link, target, sizeof target);
    return length > 0 ? xprintf("%.*s", (int)length, target) : NULL;
}

char *user_name(unsigned uid) {
    char room[4096];
    struct passwd entry, *found = NULL;
    getpwuid_r(uid, &entry, room, sizeof room, &found);
    return found ? xstrdup(found->pw_name) : xprintf("%u", uid);
}

char *process_user(int pid) {
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d", pid);
    return stat(path, &status) == 0 ? user_name(status.st_uid) : NULL;
}

char *process_short_name(const char *arguments, size_t length) {
    struct buffer copy = {0};
    buffer_add(&copy, arguments, length);
    // A process that has set its title has one argument, which may hold spaces, and slashes after them.
    char *at = copy.data, *end = at + length, *second = at + strlen(at) + 1;
    if (second >= end || !*second) at[strcspn(at, " ")] = '\0';
    const char *name = path_name(at);
    if (text_starts(name, "python")) {
        for (at = second; at < end && !text_starts(at, "-c"); at += strlen(at) + 1) {
            if (text_is(at, "-W") || text_is(at, "-X")) {
                at += strlen(at) + 1;
            } else if (*at && *at != '-') {
                name = path_name(at);
                break;
            }
            if (at >= end) break;
        }
    }
    char *result = xprintf("%.100s", name);
    buffer_free(&copy);
    return result;
}

double process_started_wall(int pid) {
    struct process_stat stat;
    struct timespec up;
    if (!process_stat_read(pid, &stat) || clock_gettime(CLOCK_BOOTTIME, &up) != 0) return INFINITY;
    double age = (double)up.tv_sec + (double)up.tv_nsec / 1e9 - (double)stat.start_ticks / (double)sysconf(_SC_CLK_TCK);
    return clock_wall() - age + 1 / (double)sysconf(_SC_CLK_TCK);
}
