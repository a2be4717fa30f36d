#include "rules/shared/leak_holders.h"

#include <math.h>

#include "analysis/holders/figures.h"
#include "base/units.h"
#include "rules/shared/holder_text.h"
#include "schema/names_heap.h"

enum { MOST_NAMED = 3 };
// So much of the growth may be missing from its holders: more for small items, which the allocator pads.
static const double SLACK = 0.2, SLACK_FOR_SMALL_ITEMS = 0.4, SMALL_ITEM_BYTES = 16 * KIB;
static const double LEAST_REST = 0.01, USABLE_ROOM = 0.9;

static double items_per_second(const struct keepers *keepers, const struct keeper *keeper, const struct leak *leak) {
    return keeper->items_grown /
           (isnan(keepers->seconds) ? keeper->time - leak->parts.items[0].growth.trend.from : keepers->seconds);
}

// How many items it will have when memory is nearly full.
static double items_that_fit(const struct keepers *keepers, const struct keeper *keeper, const struct leak *leak,
                             double seconds) {
    double left = leak->parts.items[0].growth.trend.to - keeper->time + USABLE_ROOM * seconds;
    return keeper->items + left * items_per_second(keepers, keeper, leak);
}

static double bytes_when_full(const struct keeper *keeper) {
    return resource_is_bytes(keeper->resource) ? keeper->amount / keeper->items * keeper->holder->row.max_items : NAN;
}

// Of a process's two lines that grow most, the one that is more like what is left.
static void blame_rest(struct leak_part *part) {
    if (!part->lines.second.site || fabs(part->lines.first.amount - part->bytes_per_second) <=
                                        fabs(part->lines.second.amount - part->bytes_per_second))
        return;
    part->lines = (struct top_lines){part->lines.second, .total = part->lines.second.amount};
    part->site = part->lines.first.site;
    part->stack = part->site->row.stack;
    if (part->cause >= LEAK_NATIVE_HEAP && part->cause <= LEAK_MAPPING) part->cause = host_cause_of_site(part->site);
}

// The share of one process's growth that is not in containers that will fit. Sets `largest` if there is one of those.
static double share_beyond_limits(const struct keepers *keepers, const struct leak *leak, double seconds,
                                  struct keeper *largest) {
    const struct keeper *first = NULL;
    double bounded = 0, unbounded = 0;
    for (size_t i = 0; i < keepers->count; i++) {
        const struct keeper *keeper = &keepers->list[i];
        if (keeper->is_bounded && !(keeper->holder->row.max_items <= items_that_fit(keepers, keeper, leak, seconds)))
            return 1;
        *(keeper->is_bounded ? &bounded : &unbounded) += keeper->grown;
        if (!first && keeper->is_bounded) first = keeper;
    }
    if (!first) return 1;
    if (!largest->holder) *largest = *first;
    double slack = first->amount / first->items < SMALL_ITEM_BYTES ? SLACK_FOR_SMALL_ITEMS : SLACK;
    return bounded + unbounded < (1 - slack) * keepers->expected ? 1 - bounded / keepers->expected
                                                                 : unbounded / (bounded + unbounded);
}

// On a GPU the parts are one process's lines, and on the host they are processes. One that was not read is taken to be
// like the last that was.
const char *discount_bounded_growth(const struct rule_context *context, struct leak *leak, double seconds) {
    struct keeper largest = {0};
    struct leak_part lead = leak->parts.items[0];
    double rest = 1;
    size_t kept = 0;
    for (size_t i = 0; i < leak->parts.count; i++) {
        struct leak_part part = leak->parts.items[i];
        const struct leak *own = part.cause == LEAK_ON_GPU ? leak : &(struct leak){{&part, 1, 1}};
        struct keepers keepers =
            part.cause != LEAK_ON_GPU || !i ? keepers_of(context->model, own) : (struct keepers){0};
        if (keepers.was_read) rest = share_beyond_limits(&keepers, own, seconds, &largest);
        if (rest < LEAST_REST) continue;
        if (rest < 1) {
            part.is_beyond_limits = true;
            part.bytes_per_second *= rest, part.objects_per_second *= rest, part.overhead *= rest;
            blame_rest(&part);
        }
        leak->parts.items[kept++] = part;
    }
    if (kept) leak->parts.count = kept;
    if (!kept) leak->parts.items[0] = lead, leak->parts.items[0].excuse = EXCUSE_BOUNDED;
    if (!largest.holder) return NULL;
    double full = bytes_when_full(&largest);
    return verdict_text(context->verdict, "`%s` is still filling: it stops at %s items%s, which fits",
                        largest.holder->row.path, count_text(largest.holder->row.max_items).text,
                        isnan(full) ? "" : verdict_text(context->verdict, " and %s", bytes_text(full).text));
}

static const char *limit_fix(const struct rule_context *context, const struct keepers *keepers, const struct leak *leak,
                             double seconds, struct finding *finding) {
    const struct keeper *keeper = keepers->list;
    const struct holder *holder = keeper->holder;
    double fit =
        fmin(items_that_fit(keepers, keeper, leak, seconds), holder->row.max_items) * (seconds > 0 ? 1 : USABLE_ROOM);
    if (!isnan(bytes_when_full(keeper)))
        verdict_say(context->verdict, &finding->details, "when full, `%s` would take %s", holder->row.path,
                    bytes_text(bytes_when_full(keeper)).text);
    if (isnan(seconds) || !(fit >= 1))
        return verdict_text(context->verdict, "lower the `%s` of `%s`, or store less in each item",
                            holder_limit_name(holder), holder->row.path);
    double unit = pow(10, fmax(0, floor(log10(fit)) - 1));
    fit = floor(fit / unit) * unit;
    evidence_number(finding, "limit_that_fits", fit);
    return verdict_text(context->verdict, "lower the `%s` of `%s` from %s to at most %s, or store less in each item",
                        holder_limit_name(holder), holder->row.path, count_text(holder->row.max_items).text,
                        count_text(fit).text);
}

static void note_no_holder(const struct rule_context *context, const struct leak_part *part, bool was_read,
                           struct finding *finding) {
    const char *unread = model_fact(context->model, part->process->row.id, FACT_HEAP_UNREAD);
    const struct frame *where = finding->location.where;
    if (was_read)
        verdict_say(context->verdict, &finding->notes,
                    "no Python variable was found to keep it, so its holder may be in native code");
    else if (unread ||
             (where && where->is_python && model_fact(context->model, part->process->row.id, FACT_HEAP_WATCHED)))
        verdict_say(context->verdict, &finding->notes, "the variable that keeps it was not found: %s",
                    unread ? unread : "the process's variables were not read twice while it grew");
}

void describe_holders(const struct rule_context *context, const struct leak *leak, double seconds,
                      struct finding *finding) {
    const struct leak_part *lead = leak->parts.items;
    if (!leak_may_have_holder(lead)) return;
    struct keepers keepers = keepers_of(context->model, leak);
    for (size_t i = 0; i < keepers.count && i < MOST_NAMED; i++) {
        const struct keeper *keeper = &keepers.list[i];
        double bytes = lead->cause == LEAK_ON_GPU ? holder_gpu_bytes(keeper->holder, keeper->time)
                                                  : holder_host_bytes(keeper->holder, keeper->time);
        bool is_sized = keeper->resource != RESOURCE_UNSIZED && keeper->resource != RESOURCE_HANDLES;
        add_kept_by(context, finding, keeper->holder, keeper->time, is_sized ? bytes : NAN);
    }
    if (!keepers.count)
        note_no_holder(context, lead, keepers.was_read, finding);
    else if (keepers.list->is_bounded)
        finding->fix = limit_fix(context, &keepers, leak, seconds, finding);
    else
        finding->fix = keeper_fix(context, keepers.list, lead);
    if (keepers.count && keepers.list[0].resource == RESOURCE_UNSIZED)
        verdict_say(context->verdict, &finding->notes,
                    "the holder is known by its number of objects, whose memory only their extension can see");
}
