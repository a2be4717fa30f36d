#include "rules/shared/leak_text.h"

#include <math.h>
#include <stdlib.h>

#include "base/units.h"
#include "rules/shared/holder_text.h"
#include "rules/shared/leak_holders.h"

// What is too uncertain for an alarm is a note with its line. The rest is only listed by --why-not.
static const struct {
    bool is_note;
    const char *why;
} EXCUSES[] = {
    [EXCUSE_LOADED] = {false, "it only loaded what the job then used"},
    [EXCUSE_MAY_HAVE_LOADED] = {true, "the growth ended, and may have been loading or preparing what came next"},
    [EXCUSE_GIVEN_BACK] = {false, "the memory was given back while the job went on"},
    [EXCUSE_WORKER_ENDED] = {true, "the worker ends and gives the memory back long before it matters"},
    [EXCUSE_MINOR_STAGE] =
        {true, "it grew only in a small part of the job's work, as when an evaluation collects its results"},
    [EXCUSE_ONE_PASS] = {false, "it grew within one pass through a model, and not from step to step"},
    [EXCUSE_TURNS_OVER] = {false, "it has a limit, and now drops one object for each new one"},
    [EXCUSE_SLOWS] = {true,
                      "the growth slows like a cache's, though with no steps to count it may be the job that slows"},
    [EXCUSE_CHANGES_HANDS] = {false, "another line gives back as much as this one takes"},
    [EXCUSE_WORKING_SET] = {false, "the same buffers grow with the input, and their number does not"},
    [EXCUSE_NEW_CODE] = {false, "it comes of importing or compiling code"},
    [EXCUSE_PART_OF_ANOTHER] = {false, "it comes with other objects, and is judged with those"},
    [EXCUSE_GRAPHS_GONE] = {false, "its graphs do not pile up, and the pool can give back what the old ones had"},
    [EXCUSE_FILLING] = {false, "it only writes to memory that it allocated earlier, so the growth will stop"},
    [EXCUSE_SETTLING] = {false, "live blocks do not grow with it, and it is small beside the heap"},
    [EXCUSE_BOUNDED] = {false, "it is in a container with a limit, which fits when it is full"},
    [EXCUSE_TINY] = {false, "it is too little to matter so far"},
    [EXCUSE_SMALL] = {true, "too little so far to be an alarm"},
    [EXCUSE_SLOW] = {true, "at this rate there is room for more than a month"},
    [EXCUSE_BRIEF] = {false, "it grew for too short a time to tell"},
    [EXCUSE_NOT_READ_SINCE] = {true,
                               "only the variables show this, and they were last read long before the loop ended"},
    [EXCUSE_UNFINISHED] = {true, "the run is cut short here, and the growth may be about to stop"},
};

static struct location place_of(const struct rule_context *context, const struct leak_part *part) {
    return locate(context, part->process->row.id, part->stack, part->device);
}

// The part may be the sum of several series, and the line has to lie on the one that is shown.
static void set_fit(struct verdict *verdict, const struct leak_part *part, struct finding *finding) {
    const struct trend *trend = &part->growth.trend;
    const struct series *series = part->series;
    finding->from = trend->from;
    finding->to = trend->to;
    if (!series) return;
    struct trend shown =
        trend_fit(series, (struct trend_window){trend->from, trend->to, .fixed_from = true, .fixed_to = true});
    if (shown.shape == TREND_TOO_SHORT) shown = *trend;
    finding->fit.metric = arena_strdup(&verdict->arena, series->key.metric);
    finding->fit.process = series->key.process;
    finding->fit.site = series->key.site;
    finding->fit.device = series->key.device;
    finding->fit.start_value = shown.start_value - shown.slope * (shown.from - trend->from);
    finding->fit.slope = shown.slope;
}

// The steps or the other work that the growth went with, in words.
static const char *work_text(const struct rule_context *context, const struct growth *growth) {
    struct verdict *verdict = context->verdict;
    const char *count = verdict_text(verdict, "%s", count_text(round(growth->trend.ticks)).text);
    if (growth->clock.kind == BY_SECONDS) return "no loop goes with it, so it is judged against time";
    if (growth->clock.kind != BY_STEPS)
        return verdict_text(verdict, "no loop goes with it, so it is judged against %s %s", count,
                            clock_name(growth->clock.kind));
    struct stack stack = model_stack(context->model, growth->clock.stage.loop->row.stack);
    return verdict_text(verdict, "over %s steps of the loop at %s", count,
                        line_text(verdict, stack.count ? stack.frames[0] : NULL));
}

static void give_rates(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct growth *growth = &leak->parts.items[0].growth;
    double rate = leak_bytes_per_second(leak), seconds = trend_seconds(&growth->trend), bytes = rate * seconds;
    double steps = growth->clock.kind == BY_STEPS ? growth->trend.ticks : NAN;
    evidence_number(finding, "bytes_per_second", rate);
    evidence_number(finding, "bytes_per_second_error", rate * growth->trend.slope_error / growth->trend.slope);
    evidence_number(finding, "grown_bytes", bytes);
    evidence_number(finding, "seconds", seconds);
    evidence_text(verdict, finding, "clock", clock_name(growth->clock.kind));
    evidence_number(finding, "steps", round(steps));
    double kept = bytes;
    for (size_t i = 0; i < leak->parts.count; i++) kept -= leak->parts.items[i].overhead * seconds;
    evidence_number(finding, "bytes_per_step", kept / steps);
    if (bytes / steps > 0)
        verdict_say(verdict, &finding->details, "%s per step, %s", bytes_text(kept / steps).text,
                    work_text(context, growth));
    if (bytes / steps > 1.1 * kept / steps)
        verdict_say(verdict, &finding->details, "with the gaps that this leaves in the heap, it takes %s per step",
                    bytes_text(bytes / steps).text);
    if (bytes > 0)
        verdict_say(verdict, &finding->details, "%s more in %s: %s/s", bytes_text(bytes).text,
                    seconds_text(seconds).text, bytes_text(rate).text);
    if (!(bytes / steps > 0)) verdict_say(verdict, &finding->details, "%s", work_text(context, growth));
}

void describe_leak(const struct rule_context *context, const struct leak_words *words, const struct leak *leak,
                   struct finding *finding) {
    finding->traits |= TRAIT_LEAK;
    finding->location = place_of(context, &leak->parts.items[0]);
    set_fit(context->verdict, &leak->parts.items[0], finding);
    give_rates(context, leak, finding);
    words->describe(context, leak, finding);
    bool is_full = finding_is(finding, TRAIT_OUT_OF_MEMORY);
    describe_holders(context, leak, is_full ? 0 : words->forecast(context, leak).seconds, finding);
}

const char *leak_summary(const struct rule_context *context, const struct leak_words *words, const struct leak *leak) {
    struct keepers keepers = keepers_of(context->model, leak);
    return keepers.count ? keeper_summary(context, keepers.list, leak->parts.items) : words->summary(context, leak);
}

static void give_forecast(struct verdict *verdict, const struct growth *growth, struct forecast forecast,
                          struct finding *finding) {
    const struct trend *trend = &growth->trend;
    double steps = growth->clock.kind == BY_STEPS ? round(forecast.seconds * trend->ticks / trend_seconds(trend)) : NAN;
    evidence_number(finding, "seconds_to_full", forecast.seconds);
    evidence_number(finding, "steps_to_full", steps);
    if (isnan(forecast.seconds)) return;
    if (!forecast.outcome)
        verdict_say(verdict, &finding->details, "that fits, but would not with enough workers");
    else if (forecast.seconds < 1)
        verdict_say(verdict, &finding->details, "there is no room left for it");
    else if (isnan(steps))
        verdict_say(verdict, &finding->details, "if this continues, %s in about %s", forecast.outcome,
                    seconds_text(forecast.seconds).text);
    else
        verdict_say(verdict, &finding->details, "if this continues, %s in about %s steps (%s)", forecast.outcome,
                    count_text(steps).text, seconds_text(forecast.seconds).text);
}

static struct finding *weigh_and_report(const struct rule_context *context, const struct leak_words *words,
                                        const struct leak *leak) {
    struct verdict *verdict = context->verdict;
    const struct leak_part *lead = &leak->parts.items[0];
    struct forecast forecast = words->forecast(context, leak);
    bool is_over = is_seen_to_end(context, lead->process);
    enum excuse weight = leak_weigh(leak, forecast.seconds, is_over), reason = lead->excuse ? lead->excuse : weight;
    if (reason == EXCUSE_BRIEF || reason == EXCUSE_UNFINISHED)
        verdict_not_checked(verdict, words->subject,
                            "memory was still growing at the end, but for only %s: too short to tell",
                            seconds_text(part_seconds(lead)).text);
    if (reason) {
        struct figure amount = leak_grown_bytes(leak) > 0
                                   ? bytes_text(leak_grown_bytes(leak))
                                   : count_text(round(lead->objects_per_second * part_seconds(lead)));
        excuse(context, words->id, words->cause(lead), place_of(context, lead),
               verdict_text(verdict, "%s more in %s", amount.text, seconds_text(part_seconds(lead)).text),
               EXCUSES[reason].why);
    }
    // What would be no alarm by its size is not worth a note on its excuse, and neither is every helper that ends.
    bool is_worth_a_note =
        !lead->excuse || (!weight && (lead->excuse != EXCUSE_WORKER_ENDED || lead->cause == LEAK_ON_GPU));
    if (reason && !(EXCUSES[reason].is_note && is_worth_a_note)) return NULL;
    struct finding *finding =
        verdict_add(verdict, words->id, words->cause(lead), reason ? SEVERITY_NOTE : SEVERITY_WARNING);
    finding->summary = leak_summary(context, words, leak);
    describe_leak(context, words, leak, finding);
    give_forecast(verdict, &lead->growth, forecast, finding);
    if (reason) verdict_say(verdict, &finding->notes, "%s", EXCUSES[reason].why);
    return finding;
}

struct finding *report_leak(const struct rule_context *context, const struct leak_words *words,
                            const struct leak *leak) {
    struct leak rest = {0};
    for (size_t i = 0; i < leak->parts.count; i++) *LIST_PUSH(&rest.parts) = leak->parts.items[i];
    if (!rest.parts.count) return NULL;
    enum excuse excuse = leak->parts.items[0].excuse;
    bool matters = (!excuse || EXCUSES[excuse].is_note) && leak_weigh(leak, NAN, true) != EXCUSE_TINY;
    const char *bounded =
        !matters ? NULL : discount_bounded_growth(context, &rest, words->forecast(context, leak).seconds);
    if (bounded) verdict_say(context->verdict, &context->verdict->cleared, "%s", bounded);
    struct finding *finding = weigh_and_report(context, words, &rest);
    free(rest.parts.items);
    return finding;
}
