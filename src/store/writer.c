// The caller only collects rows. A thread of the writer's own puts them in the file, so that neither a slow file
// system nor a reader's lock delays sampling. It starts at the first commit, which is after the job has been forked.
#include "store/writer.h"
#include "base/thread.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "store/insert.h"
#include "store/output_file.h"

static const double FIRST_COMMIT_SECONDS = 0.25;
static const double COMMIT_SECONDS = 0.75; // with ticks up to 1 s apart, a kill still loses under 2 s
enum { READER_PATIENCE_MS = 250, MOST_WAITING_ROWS = 500000 };

struct writer {
    char *name; // as the user gave it

    // The caller's.
    struct batch filling;
    double next_commit;
    pthread_t thread;
    bool started;

    // Under the lock. The thread has `handed` to itself while `busy`.
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct batch handed;
    bool busy, closing, failed;
    struct error failure;

    // The thread's.
    struct output_file file;
    struct database database;
    struct samples samples;
};

struct writer *writer_open(const char *path, bool force, struct error *error) {
    struct output_file file;
    if (!output_file_create(&file, path, force, error)) return NULL;
    struct writer *writer = xcalloc(1, sizeof *writer);
    writer->name = xstrdup(path);
    writer->file = file;
    writer->next_commit = FIRST_COMMIT_SECONDS;
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->changed, NULL);
    return writer;
}

// A reader still holds its lock at the very end, so the recording goes to a new file of the same name.
static void commit_to_copy(struct writer *writer) {
    struct database *database = &writer->database;
    sqlite3_int64 size = 0;
    unsigned char *bytes = sqlite3_serialize(database->handle, "main", &size, 0);
    if (!database_check(database, bytes ? SQLITE_OK : SQLITE_NOMEM)) return;
    database_close(database);
    database->failed = !output_file_replace(&writer->file, bytes, (size_t)size, &database->cause);
    sqlite3_free(bytes);
}

// While a reader holds a lock the transaction stays open, and later batches join it.
static void commit(struct writer *writer, bool last) {
    struct database *database = &writer->database;
    if (database->failed) return;
    sqlite3_busy_timeout(database->handle, READER_PATIENCE_MS);
    int result = sqlite3_exec(database->handle, "COMMIT", NULL, NULL, NULL);
    sqlite3_busy_timeout(database->handle, 0);
    if ((result & 0xFF) != SQLITE_BUSY)
        database_check(database, result);
    else if (last)
        commit_to_copy(writer);
}

static void write_batch(struct writer *writer, bool last) {
    struct database *database = &writer->database;
    if (!database->handle && !database->failed) {
        database->failed = !output_file_install(&writer->file, &database->cause);
        // A job that is over before the first commit is not kept waiting for the disk.
        if (!database->failed) database_open(database, writer->file.path, !last);
    }
    if (!database->failed && sqlite3_get_autocommit(database->handle)) database_begin(database);
    insert_batch(database, &writer->samples, &writer->handed);
    batch_free(&writer->handed);
    commit(writer, last);
    if (last || database->failed) database_close(database);
}

static void note_failure(struct writer *writer, const char *cause) {
    if (!writer->failed) fail(&writer->failure, "cannot write %s: %s", writer->name, cause);
    writer->failed = true;
}

static void *write_batches(void *context) {
    struct writer *writer = context;
    pthread_mutex_lock(&writer->lock);
    for (bool last = false; !last;) {
        while (!writer->busy) pthread_cond_wait(&writer->changed, &writer->lock);
        last = writer->closing;
        pthread_mutex_unlock(&writer->lock);
        write_batch(writer, last);
        pthread_mutex_lock(&writer->lock);
        if (writer->database.failed) note_failure(writer, writer->database.cause.text);
        writer->busy = false;
        pthread_cond_broadcast(&writer->changed);
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

// The thread must take none of the signals meant for the job, nor die of SIGXFSZ.
static void start_thread(struct writer *writer) {
    int result = thread_start(&writer->thread, write_batches, writer);
    writer->started = result == 0;
    if (!writer->started) note_failure(writer, strerror(result));
}

static void wait_for_thread(struct writer *writer) {
    pthread_mutex_lock(&writer->lock);
    while (writer->busy) pthread_cond_wait(&writer->changed, &writer->lock);
    pthread_mutex_unlock(&writer->lock);
}

// If the thread is still at the batch before, the rows wait for the next call.
static void hand_over(struct writer *writer, bool last) {
    pthread_mutex_lock(&writer->lock);
    if (!writer->started && !writer->failed) start_thread(writer);
    if (writer->busy && writer->filling.rows.count > MOST_WAITING_ROWS)
        note_failure(writer, "the file system does not answer");
    if (writer->failed) batch_free(&writer->filling); // rows after a gap would refer to some that are missing
    if (writer->started && !writer->busy && (last || !writer->failed)) {
        writer->handed = writer->filling;
        writer->filling = (struct batch){.clock = writer->handed.clock};
        writer->next_commit = writer->handed.clock + COMMIT_SECONDS;
        writer->busy = true;
        writer->closing = last;
        pthread_cond_broadcast(&writer->changed);
    }
    pthread_mutex_unlock(&writer->lock);
}

void writer_put(struct writer *writer, const struct row *row) {
    batch_add(&writer->filling, row);
    if (row->kind == ROW_CLOCK && row->clock >= writer->next_commit) hand_over(writer, false);
}

void writer_flush(struct writer *writer) {
    wait_for_thread(writer);
    hand_over(writer, false);
    wait_for_thread(writer);
}

bool writer_is_healthy(const struct writer *writer, struct error *error) {
    pthread_mutex_t *lock = (pthread_mutex_t *)&writer->lock;
    pthread_mutex_lock(lock);
    bool failed = writer->failed;
    if (failed && error) *error = writer->failure;
    pthread_mutex_unlock(lock);
    return !failed;
}

static void finish(struct writer *writer) {
    wait_for_thread(writer);
    hand_over(writer, true);
    if (writer->started) pthread_join(writer->thread, NULL);
}

static void release(struct writer *writer) {
    batch_free(&writer->filling);
    samples_free(&writer->samples);
    output_file_free(&writer->file);
    pthread_mutex_destroy(&writer->lock);
    pthread_cond_destroy(&writer->changed);
    free(writer->name);
    free(writer);
}

bool writer_close(struct writer *writer, struct error *error) {
    finish(writer);
    bool healthy = writer_is_healthy(writer, error);
    release(writer);
    return healthy;
}

void writer_discard(struct writer *writer) {
    if (writer->started) finish(writer);
    output_file_remove(&writer->file);
    release(writer);
}
