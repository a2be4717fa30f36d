#include "cli/top/jobs.h"

#include <stdlib.h>

#include "schema/names.h"
#include "store/reader.h"

// Shares of a core, for all jobs together.
static const double SEARCH_SHARE = 0.002, READING_SHARE = 0.008, CATCHING_UP_SHARE = 0.003;
static const double SEARCH_SECONDS = 1.5, READING_SECONDS = 1.5;
enum { MOST_ENDED = 2 };

struct job *jobs_add(struct jobs *jobs, const char *path) {
    struct job *job = *LIST_PUSH(&jobs->list) = xcalloc(1, sizeof *job);
    job->path = xstrdup(path);
    jobs->reading.due = 0;
    return job;
}

static void job_free(struct job *job) {
    digest_free(&job->digest);
    if (job->model) model_free(job->model);
    free(job->path);
    free(job);
}

void jobs_free(struct jobs *jobs) {
    for (size_t i = 0; i < jobs->list.count; i++) job_free(jobs->list.items[i]);
    free((void *)jobs->list.items);
}

bool job_is_over(const struct job *job) {
    return job->model && model_fact(job->model, 0, FACT_FINISHED);
}

// After a failure, the last picture stays.
static void read_whole(struct job *job) {
    struct model *model = model_load(job->path, &job->error);
    if (!model) return;
    if (job->model) model_free(job->model);
    job->model = model;
    job->error.text[0] = '\0';
    digest_make(job);
}

static void catch_up(struct job *job) {
    if (job->model) recording_read_since(job->path, job->model->duration, model_sink(job->model), &job->error);
}

static void for_unfinished(struct jobs *jobs, void (*act)(struct job *job)) {
    for (size_t i = 0; i < jobs->list.count; i++)
        if (!job_is_over(jobs->list.items[i])) act(jobs->list.items[i]);
}

static int running_first(const void *left, const void *right) {
    const struct job *a = *(struct job *const *)left, *b = *(struct job *const *)right;
    if (a->gone_since == b->gone_since) return a->supervisor - b->supervisor;
    return !a->gone_since || (b->gone_since && a->gone_since > b->gone_since) ? -1 : 1;
}

// The latest few that have ended stay, so that their verdicts can be read.
static void drop_old_jobs(struct jobs *jobs) {
    size_t kept = 0, ended = 0;
    if (jobs->list.count) qsort((void *)jobs->list.items, jobs->list.count, sizeof(struct job *), running_first);
    for (size_t i = 0; i < jobs->list.count; i++) {
        struct job *job = jobs->list.items[i];
        if (job->gone_since < 0 || (job->gone_since && ++ended > MOST_ENDED))
            job_free(job);
        else
            jobs->list.items[kept++] = job;
    }
    jobs->list.count = kept;
}

void jobs_update(struct jobs *jobs) {
    if (jobs->searches && budget_begin(&jobs->search)) {
        jobs_search(jobs);
        drop_old_jobs(jobs);
        budget_end(&jobs->search, SEARCH_SHARE, SEARCH_SECONDS);
    }
    if (budget_begin(&jobs->reading)) {
        for_unfinished(jobs, read_whole);
        budget_end(&jobs->reading, READING_SHARE, READING_SECONDS);
    } else if (budget_begin(&jobs->catching_up)) {
        for_unfinished(jobs, catch_up);
        budget_end(&jobs->catching_up, CATCHING_UP_SHARE, 0);
    }
}
