// gpu-leak: all that piles up in one process on one device is one finding, named after its heaviest part.
#include <math.h>
#include <stdlib.h>

#include "analysis/gpu/sites.h"
#include "base/units.h"
#include "rules/gpu-leak/stray_context.h"
#include "rules/shared/leak_text.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

static const double LEAST_SECONDS = 2, STRIKING_BYTES = 32 * MIB;
static const double SHARE_AT_THE_LIMIT = 0.2; // of what the process holds

static bool is_intended(const struct rule_context *context, const struct leak_part *part) {
    return context->is_suppressed &&
           context->is_suppressed(context, GPU_LEAK_RULE.id, gpu_part_cause(part),
                                  locate(context, part->process->row.id, part->stack, part->device));
}

// Growth that the user intends is a leak of its own, so that it hides no other. So is that with each excuse.
static bool examine(const struct rule_context *context, struct gpu_user user) {
    part_list parts = gpu_parts(user, chosen_window(context));
    bool is_alarm = false;
    while (parts.count) {
        struct leak leak = {0};
        struct leak_part lead = parts.items[0];
        bool intended = is_intended(context, &lead);
        size_t left = 0;
        for (size_t i = 0; i < parts.count; i++)
            if (parts.items[i].excuse == lead.excuse && is_intended(context, &parts.items[i]) == intended)
                *LIST_PUSH(&leak.parts) = parts.items[i];
            else
                parts.items[left++] = parts.items[i];
        parts.count = left;
        struct finding *finding = report_leak(context, &GPU_LEAK_WORDS, &leak);
        if (finding) finding->traits |= TRAIT_PER_PROCESS;
        is_alarm |= finding && finding->severity != SEVERITY_NOTE;
        free(leak.parts.items);
    }
    free(parts.items);
    return is_alarm;
}

// A server that catches the error stays full. Its memory has stopped growing only because there is no more.
static void examine_at_the_limit(const struct rule_context *context, const struct process *process) {
    struct failure failure = failure_of(context->model, process);
    if (!failure.event || failure.is_fatal) return;
    struct leak leak = gpu_leak_before(&failure, chosen_window(context));
    const struct leak_part *part = leak.parts.count ? &leak.parts.items[0] : NULL;
    double end = process_end(context->model, process);
    if (part && part->site && part->process == process && part_seconds(part) >= 1 &&
        !(leak_grown_bytes(&leak) < SHARE_AT_THE_LIMIT * held_at(failure.user, failure.event->time)) &&
        series_high(part->site->bytes, (failure.event->time + end) / 2, end) >=
            0.9 * series_at(part->site->bytes, part->growth.trend.to)) {
        struct finding *finding =
            verdict_add(context->verdict, GPU_LEAK_RULE.id, gpu_part_cause(part), SEVERITY_WARNING);
        finding->summary = leak_summary(context, &GPU_LEAK_WORDS, &leak);
        describe_leak(context, &GPU_LEAK_WORDS, &leak, finding);
        evidence_number(finding, "seconds_to_full", 0);
        verdict_say(context->verdict, &finding->details, "the GPU is now full, and requests for memory fail");
    }
    free(leak.parts.items);
}

static const struct series *bytes_of(struct gpu_user user) {
    return user_series(user, nvml_sees(user) ? METRIC_GPU_PROCESS_BYTES : METRIC_DRIVER_BYTES);
}

static double seconds_on_gpu(const struct rule_context *context, struct gpu_user user) {
    struct trend_window window = window_of_process(user.model, user.process, chosen_window(context));
    const struct series *series = bytes_of(user);
    return window.to - (series && series->points.count ? fmax(window.from, series->points.items[0].time) : window.from);
}

static void clear_growth_that_stopped(const struct rule_context *context, struct gpu_user user) {
    const struct series *series = bytes_of(user);
    for (size_t i = 0; i < POOL_COUNT; i++)
        if (pool_at(i)->in_use_metric && user_series(user, pool_at(i)->in_use_metric))
            series = user_series(user, pool_at(i)->in_use_metric);
    struct clocks clocks = clocks_of(user.model, user.process, chosen_window(context));
    struct trend trend = growth_find(&clocks, series).trend;
    clocks_free(&clocks);
    if (trend.shape != TREND_LEVELLED || trend.warm_up < STRIKING_BYTES || trend.growth >= trend.warm_up / 20) return;
    const char *what =
        verdict_text(context->verdict, "memory on GPU %d grew by %s", user.device, bytes_text(trend.warm_up).text);
    const char *why = verdict_text(context->verdict, "levelled off %s into the run", seconds_text(trend.from).text);
    verdict_say(context->verdict, &context->verdict->cleared, "%s and %s", what, why);
    excuse(context, GPU_LEAK_RULE.id, "unknown", locate(context, user.process->row.id, 0, user.device), what,
           verdict_text(context->verdict, "it %s", why));
}

static void check(const struct rule_context *context) {
    const struct model *model = context->model;
    struct verdict *verdict = context->verdict;
    struct gpu_user longest = {0};
    double longest_seconds = -INFINITY;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        bool is_alarm = false;
        for (size_t j = 0; process->row.in_job && j <= model->devices.count; j++) {
            struct gpu_user user = {model, process,
                                    j < model->devices.count ? model->devices.items[j].index : NO_DEVICE};
            if (!process_uses_device(process, user.device)) continue;
            if (user.device == NO_DEVICE && graphics_device(process) != NO_DEVICE) continue;
            is_alarm |= examine(context, user);
            double seconds = seconds_on_gpu(context, user);
            if (!longest.process || (seconds > longest_seconds && user.device != NO_DEVICE))
                longest = user, longest_seconds = seconds;
        }
        if (!is_alarm) examine_at_the_limit(context, process);
    }
    if (longest.process) verdict_say(verdict, &verdict->checked, "GPU memory");
    if (longest.process && longest_seconds < LEAST_SECONDS)
        verdict_not_checked(verdict, GPU_LEAK_WORDS.subject, "the job used the GPU for %s, which is too short to tell",
                            seconds_text(fmax(longest_seconds, 0)).text);
    if (longest.process && longest.device != NO_DEVICE && !verdict->findings.count)
        clear_growth_that_stopped(context, longest);
    note_stray_contexts(context);
}

const struct rule GPU_LEAK_RULE = {"gpu-leak", "allocation stream event graph module context tensor pool graphics",
                                   check};
