#include "cli/top/jobs.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "schema/names.h"
#include "store/reader.h"

// Shares of a core, for all jobs together.
static const double SEARCH_SHARE = 0.002, READING_SHARE = 0.007, CATCHING_UP_SHARE = 0.003;
static const double SEARCH_SECONDS = 1.5, READING_SECONDS = 1.5, SILENT_SECONDS = 10;
enum { MOST_ENDED = 2, LEAST_STAY_SECONDS = 10 };

struct job *jobs_add(struct jobs *jobs, const char *path) {
    struct job *job = *LIST_PUSH(&jobs->list) = xcalloc(1, sizeof *job);
    job->path = xstrdup(path);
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

static double modified_at(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9 : 0;
}

// After a failure, the last picture stays.
static void read_whole(struct job *job) {
    job->modified = modified_at(job->path);
    job->advanced_at = clock_monotonic();
    job->is_final = job->gone_since != 0;
    struct model *model = model_load(job->path, &job->error);
    if (!model) return;
    if (job->model) model_free(job->model);
    job->model = model;
    job->error.text[0] = '\0';
    digest_make(job);
}

// Gives true if a whole read cannot wait: a clock that goes back is another run's, and one that stops may be the end.
static bool catch_up(struct job *job) {
    double before = job->model->duration;
    if (!recording_read_since(job->path, before, model_sink(job->model), &job->error)) return false;
    if (job->model->duration != before) job->advanced_at = clock_monotonic();
    return job->model->duration < before ||
           (job->digest.time < before && clock_monotonic() - job->advanced_at > SILENT_SECONDS);
}

static bool may_change(const struct job *job) {
    return !job->is_final && (!job_is_over(job) || modified_at(job->path) != job->modified);
}

// Each job has a budget of its own, so that a large one neither holds up a small one nor is read for its sake.
static void follow(struct job *job, double portion) {
    bool is_urgent = job->gone_since != 0;
    if (!budget_begin(&job->reading) && job->model && !job_is_over(job) && budget_begin(&job->catching_up)) {
        is_urgent |= catch_up(job);
        budget_end(&job->catching_up, portion * CATCHING_UP_SHARE, 0);
    }
    if (budget_begin(&job->reading) || is_urgent) {
        read_whole(job);
        budget_end(&job->reading, portion * READING_SHARE, READING_SECONDS);
    }
}

static int alarm_level(const struct job *job) {
    const struct finding *worst = verdict_alarm(&job->digest.verdict, NULL);
    return job_is_over(job) ? -1 : worst ? (int)worst->severity : 0;
}

// Running jobs come first, and the sick among them, which might otherwise be off the screen.
static int by_interest(const void *left, const void *right) {
    const struct job *a = *(struct job *const *)left, *b = *(struct job *const *)right;
    if (a->gone_since != b->gone_since)
        return !a->gone_since || (b->gone_since && a->gone_since > b->gone_since) ? -1 : 1;
    return alarm_level(a) != alarm_level(b) ? alarm_level(b) - alarm_level(a) : a->supervisor - b->supervisor;
}

// The latest few that have ended stay, so that their verdicts can be read.
static void drop_old_jobs(struct jobs *jobs) {
    size_t kept = 0, ended = 0;
    if (jobs->list.count) qsort((void *)jobs->list.items, jobs->list.count, sizeof(struct job *), by_interest);
    for (size_t i = 0; i < jobs->list.count; i++) {
        struct job *job = jobs->list.items[i];
        bool is_surplus = job->gone_since && ++ended > MOST_ENDED;
        if (job->gone_since < 0 || (is_surplus && clock_monotonic() - job->gone_since > LEAST_STAY_SECONDS))
            job_free(job);
        else
            jobs->list.items[kept++] = job;
    }
    jobs->list.count = kept;
}

void jobs_update(struct jobs *jobs) {
    if (jobs->searches && budget_begin(&jobs->search)) {
        jobs_search(jobs);
        budget_end(&jobs->search, SEARCH_SHARE, SEARCH_SECONDS);
    }
    size_t followed = 0;
    for (size_t i = 0; i < jobs->list.count; i++)
        followed += !jobs->list.items[i]->is_final && !job_is_over(jobs->list.items[i]);
    for (size_t i = 0; i < jobs->list.count; i++)
        if (may_change(jobs->list.items[i])) follow(jobs->list.items[i], 1 / fmax((double)followed, 1));
    if (jobs->searches) drop_old_jobs(jobs);
}
