// A job saves its results and shuts down after its last step, which must not pass for growth that levelled off.
#include <math.h>

#include "rules/shared/gpu_leak_text.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

// Any exit is allowed the first of these, and one that can be seen the second.
static const double EXIT_SECONDS = 1.5, LONGEST_EXIT_SECONDS = 10;
// Time without the GPU, as a share of the time with it. Any more, and the GPU may only have prepared the real work.
static const double EPILOGUE_SHARE = 0.5;

static double last_rise(const struct series *series, double before) {
    for (size_t i = series_count_to(series, before); i > 1; i--) {
        const struct point *point = &series->points.items[i - 1];
        if (point->value > point[-1].value) return point->time;
    }
    return -INFINITY;
}

static double launching_seconds(struct gpu_user user, double before) {
    const struct series *launches = model_series(user.model, METRIC_LAUNCHES, user.process->row.id, NO_DEVICE);
    double seconds = 0;
    for (size_t i = series_count_to(launches, before); i > 1; i--) {
        const struct point *point = &launches->points.items[i - 1];
        if (point->value > point[-1].value) seconds += point->time - point[-1].time;
    }
    return seconds;
}

static double last_work(struct gpu_user user, double before) {
    double last = last_rise(model_series(user.model, METRIC_LAUNCHES, user.process->row.id, NO_DEVICE), before);
    last = fmax(last, last_rise(user_series(user, METRIC_GPU_PROCESS_BYTES), before));
    for (size_t i = 0; i < user.process->sites.count; i++)
        if (site_kind_is_on_gpu(user.process->sites.items[i]->row.kind))
            last = fmax(last, last_rise(user.process->sites.items[i]->created, before));
    return last;
}

// When NVML's count began its last fall; NAN if it did not fall.
static double start_of_release(struct gpu_user user) {
    const struct series *counted = user_series(user, METRIC_GPU_PROCESS_BYTES);
    double start = NAN;
    for (size_t i = counted ? counted->points.count : 0; i > 1; i--) {
        const struct point *point = &counted->points.items[i - 1];
        if (point->value > point[-1].value) break;
        start = point->time;
    }
    return start;
}

// When the main thread was last seen in the user's code; NAN if it never was.
static double end_of_program(struct gpu_user user) {
    double last = NAN;
    for (size_t i = 0; i < user.process->activities.count; i++) {
        const struct row_activity *activity = user.process->activities.items[i];
        const struct frame *where = activity->is_main ? stack_where(model_stack(user.model, activity->stack)) : NULL;
        if (where && where->is_user && where->is_python) last = fmax(last, activity->to);
    }
    return last;
}

struct trend_window working_window(const struct rule_context *context, struct gpu_user user) {
    struct trend_window window = growth_window(context, user.process);
    if (window.fixed_to || isnan(user.process->row.ended)) return window;
    double exit_began = window.to - EXIT_SECONDS, signs[] = {start_of_release(user), end_of_program(user)};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (signs[i] > window.to - LONGEST_EXIT_SECONDS) exit_began = fmin(exit_began, signs[i]);
    double last = last_work(user, window.to);
    bool is_epilogue = exit_began - last <= EPILOGUE_SHARE * launching_seconds(user, window.to);
    window.to = is_epilogue ? last : fmax(last, exit_began);
    return window;
}
