#include "cli/many.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/strings.h"
#include "cli/progress_bar.h"
#include "verdict/merge.h"

enum { MOST_READERS = 6 }; // each holds a model of up to some 50 MB

struct reading {
    LIST(char *) files;
    struct map seen; // by device and inode, so that no file counts twice
    struct judge_options options;
    struct model_visitor visitor;
    struct progress progress;

    pthread_mutex_t lock; // over the rest, and the progress
    pthread_cond_t turn;
    size_t taken, done, failed;
    struct merge *merge;
    struct error first_failure;
};

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool are_many(char *const *arguments, int count) {
    return count != 1 || is_folder(arguments[0]);
}

// Takes over the path.
static void add_file(struct reading *reading, char *path) {
    struct stat status;
    uint64_t key = stat(path, &status) == 0 ? hash_number(status.st_dev, status.st_ino) : hash_text(0, path);
    if (map_get(&reading->seen, key)) {
        free(path);
        return;
    }
    map_set(&reading->seen, key, 1);
    *LIST_PUSH(&reading->files) = path;
}

static int is_named_as_recording(const struct dirent *entry) {
    return text_ends(entry->d_name, ".gpuwhy");
}

static void skip(struct reading *reading, const char *path, const struct error *error) {
    if (!*reading->first_failure.text) reading->first_failure = *error;
    merge_skip(reading->merge, path, error->text);
}

static void add_folder(struct reading *reading, const char *folder) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_named_as_recording, versionsort);
    struct error error;
    if (count < 0) fail(&error, "cannot read %s: %s", folder, strerror(errno));
    if (count == 0) fail(&error, "%s holds no recordings (*.gpuwhy)", folder);
    if (count <= 0) skip(reading, folder, &error);
    for (int i = 0; i < count; i++) {
        add_file(reading, xprintf("%s%s%s", folder, text_ends(folder, "/") ? "" : "/", entries[i]->d_name));
        free(entries[i]);
    }
    free((void *)entries);
}

// Files are read side by side and merged in order, so the verdict does not depend on timing.
static void read_one(struct reading *reading, size_t place) {
    const char *file = reading->files.items[place];
    struct error error;
    struct verdict verdict = {0};
    struct model *model = model_load(file, &error);
    if (model) judge_run(model, reading->options, &verdict);

    pthread_mutex_lock(&reading->lock);
    while (reading->done != place) pthread_cond_wait(&reading->turn, &reading->lock);
    if (model)
        merge_add(reading->merge, file, model, &verdict);
    else
        skip(reading, file, &error);
    if (model && reading->visitor.visit) reading->visitor.visit(reading->visitor.context, model);
    reading->failed += !model;
    progress_show(&reading->progress, ++reading->done);
    pthread_cond_broadcast(&reading->turn);
    pthread_mutex_unlock(&reading->lock);

    verdict_free(&verdict);
    model_free(model);
}

static void *read_files(void *context) {
    struct reading *reading = context;
    for (;;) {
        pthread_mutex_lock(&reading->lock);
        size_t place = reading->taken++;
        pthread_mutex_unlock(&reading->lock);
        if (place >= reading->files.count) return NULL;
        read_one(reading, place);
    }
}

static void read_in_parallel(struct reading *reading) {
    cpu_set_t allowed;
    int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : MOST_READERS;
    pthread_t threads[MOST_READERS - 1];
    int started = 0;
    while (started + 1 < cpus && started + 1 < MOST_READERS &&
           pthread_create(&threads[started], NULL, read_files, reading) == 0)
        started++;
    read_files(reading);
    while (started) pthread_join(threads[--started], NULL);
}

bool judge_many(char *const *arguments, int count, struct judge_options options, struct model_visitor visitor,
                struct verdict *verdict, struct error *error) {
    struct reading reading = {.options = options,
                              .visitor = visitor,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .turn = PTHREAD_COND_INITIALIZER,
                              .merge = merge_new(verdict)};
    for (int i = 0; i < count; i++) {
        if (is_folder(arguments[i]))
            add_folder(&reading, arguments[i]);
        else
            add_file(&reading, xstrdup(arguments[i]));
    }
    reading.progress = progress_start("recordings", reading.files.count);
    read_in_parallel(&reading);
    progress_end(&reading.progress);
    merge_finish(reading.merge);

    for (size_t i = 0; i < reading.files.count; i++) free(reading.files.items[i]);
    free((void *)reading.files.items);
    map_free(&reading.seen);
    if (reading.failed < reading.files.count) return true;
    verdict_free(verdict);
    if (reading.failed <= 1) return fail(error, "%s", reading.first_failure.text);
    return fail(error, "none of the %zu recordings can be read; %s", reading.failed, reading.first_failure.text);
}
