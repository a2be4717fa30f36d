// gpu-leak: decides which of the things that pile up deserve an alarm. docs/findings/gpu-leak.md gives the reasons.
#include <math.h>
#include <stdlib.h>

#include "analysis/growth.h"
#include "base/strings.h"
#include "base/units.h"
#include "rules/shared/gpu_leak_text.h"
#include "schema/names.h"
#include "schema/names_nvml.h"
#include "verdict/suppress.h"

static const double MIN_SECONDS = 2, ALARM_BYTES = 32 * MIB, NOTE_BYTES = 1 * MIB, PLAN_CACHE_BYTES = 1 * GIB;
// Less than ALARM_BYTES is an alarm too, once it has gone on this long.
static const double STEADY_SECONDS = 600;
// Growth that would take longer than this to fill the device, and ten times as long as it has lasted, harms nobody.
static const double HORIZON_SECONDS = 30 * 86400;
// Kernels are loaded at first use, which NVML also counts and no allocation explains.
static const double UNATTRIBUTED_BYTES = 128 * MIB, UNATTRIBUTED_SECONDS = 4, UNATTRIBUTED_STEPS = 10;

enum weight { NEGLIGIBLE, SMALL, TOO_BRIEF, SERIOUS };

static bool is_numerous(const struct pile *pile) {
    if (!pile->site || pile->site->row.pool) return false;
    double many = gpu_kind_of(pile->site)->many;
    return many > 0 && pile->objects_per_second * pile_seconds(pile) >= many;
}

// Lazily loaded code and a library's own streams and graphs take memory too, in small numbers.
static bool is_few(const struct pile *pile) {
    return pile->site && site_role(pile->site) == ROLE_GPU_OBJECT &&
           pile->objects_per_second * pile_seconds(pile) < gpu_kind_of(pile->site)->many / 2;
}

static enum weight weigh(const struct leak *leak) {
    const struct pile *lead = &leak->piles.items[0];
    double seconds = pile_seconds(lead), bytes = leak_bytes_per_second(leak) * seconds;
    bool numerous = false, steady = seconds >= STEADY_SECONDS;
    for (size_t i = 0; i < leak->piles.count; i++) numerous |= is_numerous(&leak->piles.items[i]);
    bool large = bytes >= (steady ? NOTE_BYTES : ALARM_BYTES) && (steady || !is_few(lead));
    if (!lead->site && !lead->pool) {
        large = bytes >= (steady ? ALARM_BYTES : UNATTRIBUTED_BYTES) && lead->trend.steps >= UNATTRIBUTED_STEPS &&
                seconds >= UNATTRIBUTED_SECONDS;
        if (!large && !numerous) return NEGLIGIBLE;
    }
    if (leak_seconds_to_full(leak) > fmax(HORIZON_SECONDS, 10 * seconds)) large = false;
    if (leak_is_plan_cache(leak) && bytes < PLAN_CACHE_BYTES) large = numerous = false;
    if (large || numerous) return seconds >= MIN_SECONDS ? SERIOUS : TOO_BRIEF;
    return bytes >= NOTE_BYTES && seconds >= MIN_SECONDS && !is_few(lead) ? SMALL : NEGLIGIBLE;
}

static bool same_line(const struct frame *a, const struct frame *b) {
    if (!a || !b) return a == b;
    return a->line ? frames_share_line(a, b) : a->offset == b->offset && text_is(a->module, b->module);
}

static void excuse_as_recycled(struct verdict *verdict, struct finding *finding) {
    if (finding_number(finding, "recycled") > 0) return;
    finding->severity = SEVERITY_NOTE;
    evidence_number(finding, "recycled", 1);
    verdict_say(verdict, &finding->notes, "each worker ends and gives the memory back long before it matters");
}

// Ranks that run the same code have the same leak.
static void fold_into_like_finding(struct verdict *verdict, const struct leak *leak, struct finding *finding) {
    for (size_t i = 0; i < verdict->findings.count; i++) {
        struct finding *earlier = verdict->findings.items[i];
        if (earlier == finding || !text_is(earlier->id, finding->id) || !text_is(earlier->cause, finding->cause) ||
            !same_line(earlier->location.where, finding->location.where))
            continue;
        bool recycled = leak_follows_replaced_worker(leak, earlier);
        double count = finding_number(earlier, "occurrences") + 1;
        struct finding *kept = finding->severity > earlier->severity && !recycled ? finding : earlier;
        struct finding *dropped = kept == finding ? earlier : finding;
        verdict_remove(verdict, dropped);
        dropped->location.label = "the same in another process or on another GPU";
        *LIST_PUSH(&kept->related) = dropped->location;
        evidence_number(kept, "occurrences", count);
        if (recycled) excuse_as_recycled(verdict, kept);
        return;
    }
}

static void report(const struct rule_context *context, const struct leak *leak) {
    struct verdict *verdict = context->verdict;
    if (!leak->piles.count) return;
    const struct pile *lead = &leak->piles.items[0];
    enum weight weight = weigh(leak);
    double left = leak_seconds_to_full(leak);
    if (weight == NEGLIGIBLE || !growth_has_lasted(context, &lead->trend, left)) return;
    if (weight == TOO_BRIEF) {
        verdict_not_checked(verdict, "GPU leaks",
                            "memory was still growing at the end, but for only %s: too short to tell",
                            seconds_text(pile_seconds(lead)).text);
        return;
    }
    struct finding *finding =
        verdict_add(verdict, "gpu-leak", pile_cause(lead), weight == SERIOUS ? SEVERITY_WARNING : SEVERITY_NOTE);
    leak_describe(context, leak, finding);
    evidence_number(finding, "occurrences", 1);
    if (!isnan(left))
        verdict_say(verdict, &finding->details, "if this continues, memory on GPU %d runs out in about %s",
                    leak->user.device, seconds_text(left).text);
    if (weight == SMALL) verdict_say(verdict, &finding->notes, "too little so far to be an alarm");
    if (leak_is_in_replaced_worker(leak)) excuse_as_recycled(verdict, finding);
    fold_into_like_finding(verdict, leak, finding);
}

static bool is_suppressed(const struct rule_context *context, struct gpu_user user, const struct pile *pile) {
    const char *rules = model_fact(context->model, 0, FACT_SUPPRESS);
    if (!*or_empty(rules)) return false;
    struct verdict trial = {0};
    struct finding *finding = verdict_add(&trial, "gpu-leak", pile_cause(pile), SEVERITY_WARNING);
    finding->location = locate(&(struct rule_context){context->model, context->options, &trial}, user.process->row.id,
                               pile->site ? pile->site->row.stack : 0, user.device);
    suppress_findings(&trial, rules);
    bool suppressed = finding->severity == SEVERITY_NOTE;
    verdict_free(&trial);
    return suppressed;
}

// Growth that the user intends is a leak of its own, so that it hides no other.
static void examine(const struct rule_context *context, struct gpu_user user) {
    pile_list piles = piles_find(user, working_window(context, user));
    struct leak intended = {.user = user}, rest = {.user = user};
    for (size_t i = 0; i < piles.count; i++) {
        pile_list *list = is_suppressed(context, user, &piles.items[i]) ? &intended.piles : &rest.piles;
        *LIST_PUSH(list) = piles.items[i];
    }
    report(context, &rest);
    report(context, &intended);
    free(piles.items);
    free(intended.piles.items);
    free(rest.piles.items);
}

static double seconds_on_gpu(struct gpu_user user, struct trend_window window) {
    const struct series *series = user_series(user, nvml_sees(user) ? METRIC_GPU_PROCESS_BYTES : METRIC_DRIVER_BYTES);
    return window.to - (series && series->points.count ? fmax(window.from, series->points.items[0].time) : window.from);
}

static void clear_growth_that_stopped(const struct rule_context *context, struct gpu_user user) {
    const struct series *series = user_series(user, METRIC_TORCH_ALLOCATED);
    if (!series) series = user_series(user, nvml_sees(user) ? METRIC_GPU_PROCESS_BYTES : METRIC_DRIVER_BYTES);
    struct trend trend = trend_fit(series, working_window(context, user));
    if (trend.shape == TREND_LEVELLED && trend.warm_up >= ALARM_BYTES && trend.growth < trend.warm_up / 20)
        verdict_say(context->verdict, &context->verdict->cleared,
                    "memory on GPU %d grew by %s and levelled off %s into the run", user.device,
                    bytes_text(trend.warm_up).text, seconds_text(trend.from).text);
}

static void say_what_was_checked(const struct rule_context *context, struct gpu_user longest, double seconds) {
    struct verdict *verdict = context->verdict;
    verdict_say(verdict, &verdict->checked, "GPU memory");
    if (seconds < MIN_SECONDS)
        verdict_not_checked(verdict, "GPU leaks", "the job used the GPU for %s, which is too short to tell",
                            seconds_text(fmax(seconds, 0)).text);
    if (longest.device != NO_DEVICE && !verdict->findings.count) clear_growth_that_stopped(context, longest);
    for (size_t i = 0; i < verdict->findings.count; i++) {
        struct finding *finding = verdict->findings.items[i];
        if (finding_number(finding, "occurrences") > 1)
            verdict_say(verdict, &finding->notes, "seen in %.0f processes or GPUs; the figures are for one",
                        finding_number(finding, "occurrences"));
    }
}

void check_gpu_leak(const struct rule_context *context) {
    const struct model *model = context->model;
    struct gpu_user longest = {0};
    double longest_seconds = -INFINITY;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        for (size_t j = 0; process->row.in_job && j <= model->devices.count; j++) {
            struct gpu_user user = {model, process,
                                    j < model->devices.count ? model->devices.items[j].index : NO_DEVICE};
            if (!process_uses_device(process, user.device)) continue;
            if (user.device == NO_DEVICE && graphics_device(process) != NO_DEVICE) continue;
            examine(context, user);
            double seconds = seconds_on_gpu(user, growth_window(context, process));
            if (longest.process && (seconds <= longest_seconds || user.device == NO_DEVICE)) continue;
            longest = user;
            longest_seconds = seconds;
        }
    }
    if (longest.process) say_what_was_checked(context, longest, longest_seconds);
    note_stray_contexts(context);
}
