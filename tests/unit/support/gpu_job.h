// A made-up job on an 80 GiB GPU, for the tests of the GPU memory detectors.
#pragma once
#include "base/units.h"
#include "run_builder.h"
#include "schema/names.h"
#include "schema/names_jax.h"
#include "schema/names_nvml.h"
#include "verdict/verdict.h"

#define GPU_BYTES (80 * GIB)

struct gpu_job {
    struct run_builder run;
    int process, device; // those that the calls below add to
    struct verdict verdict;
};

// For cmocka: the state is a job with one process and two GPUs.
int gpu_job_setup(void **state);
int gpu_job_teardown(void **state);

// A site at this line of job.py. `inside` names a function of an installed package that the line called, or is NULL.
int job_site(struct gpu_job *job, enum site_kind kind, const char *pool, int line, const char *inside);
int job_series(struct gpu_job *job, const char *metric);
// The site makes and keeps objects of this size, which may be 0, at a steady rate.
void job_pile_up(struct gpu_job *job, int site, double from, double to, double per_second, double size);
void job_launch(struct gpu_job *job, double from, double to, double per_second);

// Each runs the detectors afresh. The alarm is NULL if there is none; a second one fails the test.
const struct finding *job_alarm(struct gpu_job *job);
const struct finding *job_live_alarm(struct gpu_job *job);
const struct finding *job_note(const struct gpu_job *job); // of the last verdict
