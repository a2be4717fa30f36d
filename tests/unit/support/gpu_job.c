#include "gpu_job.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/strings.h"

#include <cmocka.h>

int gpu_job_setup(void **state) {
    struct gpu_job *job = *state = xcalloc(1, sizeof *job);
    job->run = run_new();
    add_device(&job->run, 0, GPU_BYTES);
    add_device(&job->run, 1, GPU_BYTES);
    job->process = add_process(&job->run, "job.py", 0);
    return 0;
}

int gpu_job_teardown(void **state) {
    struct gpu_job *job = *state;
    verdict_free(&job->verdict);
    model_free(job->run.model);
    free(job);
    return 0;
}

int job_site(struct gpu_job *job, enum site_kind kind, const char *pool, int line, const char *inside) {
    struct frame frames[] = {
        {.function = inside, .file = "site-packages/torch/nn/modules/module.py", .line = 7, .is_python = true},
        {.function = "main", .file = "job.py", .line = line, .is_python = true, .is_user = true},
    };
    int stack = inside ? add_stack(&job->run, frames, 2) : add_stack(&job->run, frames + 1, 1);
    int id = add_site(&job->run, job->process, kind, job->device, stack);
    struct row row = {.kind = ROW_SITE, .site = model_site(job->run.model, id)->row};
    row.site.pool = pool;
    add_row(&job->run, row);
    return id;
}

int job_series(struct gpu_job *job, const char *metric) {
    return process_series(&job->run, metric, job->process, job->device);
}

void job_pile_up(struct gpu_job *job, int site, double from, double to, double per_second, double size) {
    add_ramp(&job->run, site_series(&job->run, site, METRIC_SITE_COUNT), from, to, 0, per_second);
    add_ramp(&job->run, site_series(&job->run, site, METRIC_SITE_CREATED), from, to, 0, per_second);
    if (size > 0) add_ramp(&job->run, site_series(&job->run, site, METRIC_SITE_BYTES), from, to, 0, per_second * size);
}

void job_launch(struct gpu_job *job, double from, double to, double per_second) {
    double before = fmax(series_last(model_series(job->run.model, METRIC_LAUNCHES, job->process, NO_DEVICE)), 0);
    add_ramp(&job->run, process_series(&job->run, METRIC_LAUNCHES, job->process, NO_DEVICE), from, to, before,
             per_second);
}

static bool is_of_gpu_memory(const struct finding *finding) {
    return text_is(finding->id, "gpu-leak") || text_is(finding->id, "gpu-oom");
}

static const struct finding *only_alarm(struct gpu_job *job, bool live) {
    verdict_free(&job->verdict);
    judge_run(job->run.model, (struct judge_options){NAN, NAN, live}, &job->verdict);
    const struct finding *alarm = NULL;
    for (size_t i = 0; i < job->verdict.findings.count; i++) {
        const struct finding *finding = job->verdict.findings.items[i];
        if (finding->severity == SEVERITY_NOTE || !is_of_gpu_memory(finding)) continue;
        assert_null(alarm);
        assert_non_null(finding->fix);
        alarm = finding;
    }
    return alarm;
}

const struct finding *job_alarm(struct gpu_job *job) {
    return only_alarm(job, false);
}

const struct finding *job_live_alarm(struct gpu_job *job) {
    return only_alarm(job, true);
}

const struct finding *job_note(const struct gpu_job *job) {
    for (size_t i = 0; i < job->verdict.findings.count; i++) {
        const struct finding *finding = job->verdict.findings.items[i];
        if (finding->severity == SEVERITY_NOTE && is_of_gpu_memory(finding)) return finding;
    }
    return NULL;
}
