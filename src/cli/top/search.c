// Finds this user's `gpuwhy run` and `gpuwhy attach` processes, and the recordings that they have open.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "cli/top/jobs.h"
#include "probe/process.h"
#include "probe/thread/status.h"
#include "store/reader.h"

enum { MOST_DESCRIPTORS = 1024 };

static bool is_supervisor(int pid) {
    char path[32];
    struct stat status;
    struct buffer text = {0};
    snprintf(path, sizeof path, "/proc/%d", pid);
    bool is = stat(path, &status) == 0 && status.st_uid == geteuid() && file_read(&text, 32, "%s/comm", path) &&
              text_is(text.data, "gpuwhy\n") && file_read(&text, PATH_MAX, "%s/cmdline", path) &&
              strlen(buffer_text(&text)) < text.length;
    const char *command = is ? text.data + strlen(text.data) + 1 : "";
    is = text_is(command, "run") || text_is(command, "attach");
    buffer_free(&text);
    return is;
}

static bool find_recording(int pid, char path[PATH_MAX]) {
    id_list descriptors = {0};
    bool is_found = false;
    process_numbers(pid, "fd", MOST_DESCRIPTORS, &descriptors);
    for (size_t i = 0; i < descriptors.count && !is_found; i++) {
        char link[64];
        struct stat status;
        snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, descriptors.items[i]);
        // A link's mode is that of the descriptor. Only a recording is open both ways, so no other file is read.
        is_found = lstat(link, &status) == 0 && (status.st_mode & S_IRUSR) && (status.st_mode & S_IWUSR) &&
                   realpath(link, path) && is_recording(path);
    }
    free(descriptors.items);
    return is_found;
}

// A recording that has been written over belongs to the new job.
static void take_on(struct jobs *jobs, int pid, const char *path) {
    for (size_t i = 0; i < jobs->list.count; i++) {
        struct job *job = jobs->list.items[i];
        if (!text_is(job->path, path)) continue;
        if (!job->gone_since) return;
        job->gone_since = -INFINITY;
    }
    jobs_add(jobs, path)->supervisor = pid;
}

void jobs_search(struct jobs *jobs) {
    char path[PATH_MAX];
    for (size_t i = 0; i < jobs->list.count; i++) {
        struct job *job = jobs->list.items[i];
        if (!job->gone_since && !is_supervisor(job->supervisor)) job->gone_since = clock_monotonic();
    }
    pid_list pids = {0};
    process_list(&pids);
    for (size_t i = 0; i < pids.count; i++) {
        bool is_known = false;
        for (size_t j = 0; j < jobs->list.count; j++)
            is_known |= jobs->list.items[j]->supervisor == pids.items[i] && !jobs->list.items[j]->gone_since;
        if (!is_known && is_supervisor(pids.items[i]) && find_recording(pids.items[i], path))
            take_on(jobs, pids.items[i], path);
    }
    free(pids.items);
}
