#include "rules/shared/leak_holders.h"

#include <math.h>

#include "analysis/holders/figures.h"
#include "base/units.h"
#include "rules/shared/holder_text.h"
#include "schema/names_heap.h"

enum { MOST_NAMED = 3 };
// The allocator's own share of small objects is not in a holder's bytes, so one that has this much has it all.
static const double ACCOUNTS_FOR_IT = 0.6, LEAST_REST = 0.01, USABLE_ROOM = 0.9;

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
}

const char *discount_bounded_growth(const struct rule_context *context, struct leak *leak, double seconds) {
    struct keepers keepers = keepers_of(context->model, leak);
    const struct keeper *largest = NULL;
    double bounded = 0, unbounded = 0;
    for (size_t i = 0; i < keepers.count; i++) {
        const struct keeper *keeper = &keepers.list[i];
        if (keeper_is_bounded(keeper) &&
            !(keeper->holder->row.max_items <= items_that_fit(&keepers, keeper, leak, seconds)))
            return NULL;
        *(keeper_is_bounded(keeper) ? &bounded : &unbounded) += keeper->grown;
        if (!largest && keeper_is_bounded(keeper)) largest = keeper;
    }
    if (!largest) return NULL;
    double all = fmax(keepers.expected, bounded + unbounded);
    double rest = bounded + unbounded >= ACCOUNTS_FOR_IT * all ? unbounded / (bounded + unbounded) : 1 - bounded / all;
    for (size_t i = 0; i < leak->parts.count; i++) {
        struct leak_part *part = &leak->parts.items[i];
        if (rest < LEAST_REST) {
            part->excuse = EXCUSE_BOUNDED;
            continue;
        }
        part->is_beyond_limits = true;
        part->bytes_per_second *= rest, part->objects_per_second *= rest, part->overhead *= rest;
        blame_rest(part);
    }
    double full = bytes_when_full(largest);
    return verdict_text(context->verdict, "`%s` is still filling: it stops at %s items%s, which fits",
                        largest->holder->row.path, count_text(largest->holder->row.max_items).text,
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
    else if (keeper_is_bounded(keepers.list))
        finding->fix = limit_fix(context, &keepers, leak, seconds, finding);
    else
        finding->fix = keeper_fix(context, keepers.list, lead);
    if (keepers.count && keepers.list[0].resource == RESOURCE_UNSIZED)
        verdict_say(context->verdict, &finding->notes,
                    "the holder is known by its number of objects, whose memory only their extension can see");
}
