#include "rules/gpu-oom/ledger.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/gpu/host_memory.h"
#include "base/map.h"
#include "base/strings.h"
#include "base/units.h"
#include "rules/shared/holder_text.h"
#include "schema/names.h"
#include "schema/names_nvml.h"

enum { ROWS_PER_GROUP = 6 };
static const double NVML_DELAY_SECONDS = 1;

// In the order shown. Figures that were sampled come later than those that are exact.
enum group { TENSORS, CACHE, DIRECT, DRIVER, JOB_PROCESS, OTHER_PROCESS, GROUP_COUNT };
static const char *const GROUP_NAMES[] = {"tensors", "cache", "direct", "driver", "job-process", "other-process"};

struct entry {
    enum group group;
    const char *label;
    int stack, pid;
    double bytes;
    bool is_estimate;
    const struct pool *pool; // that a buffer is in
};

struct draft {
    const struct rule_context *context;
    const struct row_event *event;
    struct gpu_user user;
    struct gpu_totals totals;
    LIST(struct entry) entries;
    struct map places; // an entry's position plus one, by its label and line
    double graphics_bytes, objects[SITE_KIND_COUNT];
};

static void enter(struct draft *draft, struct entry entry) {
    if (!(entry.bytes > 0) || !isfinite(entry.bytes)) return;
    uint64_t key =
        hash_number(hash_text(stack_line_key(draft->user.model, entry.stack), entry.label), (uint64_t)entry.pid);
    uint64_t place = map_get(&draft->places, key);
    if (place && place <= draft->entries.count) {
        draft->entries.items[place - 1].bytes += entry.bytes;
        return;
    }
    *LIST_PUSH(&draft->entries) = entry;
    map_set(&draft->places, key, draft->entries.count);
}

static const char *direct_label(struct draft *draft, const struct site *site) {
    const char *plural = gpu_kind_of(site)->plural, *library = site->row.library;
    if (!text_starts(library, "lib") || text_starts(library, RUNTIME_LIBRARY)) return plural;
    return verdict_text(draft->context->verdict, "%s by %.*s", plural, (int)strcspn(library, "."), library);
}

static void enter_holdings(struct draft *draft) {
    int pid = draft->user.process->row.pid;
    bool has_graphics = graphics_device(draft->user.process) == draft->user.device;
    for (size_t i = 0; i < draft->event->holding_count; i++) {
        struct holding held = draft->event->holdings[i];
        const struct site *site = model_site(draft->user.model, held.site);
        if (!site) continue;
        enum site_role role = site_role(site);
        if (role == ROLE_GRAPHICS ? !has_graphics : site->row.device != draft->user.device) continue;
        const struct pool *pool = pool_named(site->row.pool);
        struct entry entry = {DIRECT, gpu_kind_of(site)->plural, site->row.stack, pid, or_zero(held.bytes), false,
                              NULL};
        if (role == ROLE_GPU_OBJECT) {
            draft->objects[site->row.kind] += or_zero(held.count);
        } else if (role == ROLE_IN_POOL) {
            if (pool) draft->totals.pools[pool_index(pool)].in_use += entry.bytes;
            if (site->row.in_backward) entry.label = "tensors of the backward pass";
            entry.group = TENSORS;
            entry.pool = pool;
            enter(draft, entry);
        } else if (role == ROLE_GPU_CACHE) {
            enter(draft,
                  (struct entry){
                      .group = CACHE, .label = "idle in CUDA's stream-ordered pool", .pid = pid, .bytes = entry.bytes});
        } else if (role == ROLE_GPU_MEMORY && pool) {
            draft->totals.pools[pool_index(pool)].reserved += entry.bytes;
        } else if (site_kind_is_on_gpu(site->row.kind)) {
            if (role == ROLE_GRAPHICS)
                draft->graphics_bytes += entry.bytes;
            else
                entry.label = direct_label(draft, site);
            entry.is_estimate = role == ROLE_GRAPHICS || site->row.kind == SITE_MANAGED;
            enter(draft, entry);
        }
    }
}

static double buffers_at_line(const struct draft *draft, const struct pool *pool, uint64_t line) {
    double bytes = 0;
    for (size_t i = 0; i < draft->entries.count; i++) {
        const struct entry *entry = &draft->entries.items[i];
        if (entry->pool == pool && stack_line_key(draft->user.model, entry->stack) == line) bytes += entry->bytes;
    }
    return bytes;
}

// What a graph's pool holds beyond its outputs looks idle, but only that graph can use it.
static void enter_graph_pools(struct draft *draft, const struct pool *pool, struct pool_totals *totals) {
    struct map lines = {0};
    for (size_t i = 0; draft->objects[SITE_GRAPH] > 0 && i < draft->event->holding_count; i++) {
        struct holding held = draft->event->holdings[i];
        const struct site *site = model_site(draft->user.model, held.site);
        if (!is_graph_pool(site) || site->row.device != draft->user.device || !text_is(site->row.pool, pool->name))
            continue;
        uint64_t line = stack_line_key(draft->user.model, site->row.stack), key = hash_number(0, line);
        double outputs = map_get(&lines, key) ? 0 : buffers_at_line(draft, pool, line);
        double bytes = or_zero(fmin(held.bytes - outputs, pool_idle(totals)));
        map_set(&lines, key, 1);
        totals->in_use += bytes;
        totals->for_graphs += bytes;
        enter(draft, (struct entry){.group = TENSORS,
                                    .label = "set aside for CUDA graphs",
                                    .stack = site->row.stack,
                                    .pid = draft->user.process->row.pid,
                                    .bytes = bytes});
    }
    map_free(&lines);
}

static bool has_seen_memory_of(const struct process *process, const struct pool *pool) {
    for (size_t i = 0; i < process->sites.count; i++)
        if (site_role(process->sites.items[i]) == ROLE_GPU_MEMORY &&
            text_is(process->sites.items[i]->row.pool, pool->name))
            return true;
    return false;
}

// Buffers beyond the pool's memory have been unmapped, or mapped again to memory that has a row of its own. Which of
// them is not known, so each line gives up its share.
static void drop_unmapped_buffers(struct draft *draft, const struct pool *pool, struct pool_totals *totals) {
    if (!pool->calls_allocators || totals->in_use <= totals->reserved || !has_seen_memory_of(draft->user.process, pool))
        return;
    for (size_t i = 0; i < draft->entries.count; i++) {
        struct entry *entry = &draft->entries.items[i];
        if (entry->pool == pool) entry->bytes = floor(entry->bytes * (totals->reserved / totals->in_use));
    }
    totals->in_use = totals->reserved;
}

static void enter_pool(struct draft *draft, const struct pool *pool) {
    struct verdict *verdict = draft->context->verdict;
    struct pool_totals *totals = &draft->totals.pools[pool_index(pool)];
    struct entry entry = {.group = TENSORS, .pid = draft->user.process->row.pid};
    if (!(totals->reserved + totals->in_use > 0)) return;
    if (!pool_is_open(draft->user.model, draft->user.process, pool, draft->user.device)) {
        entry.label = verdict_text(verdict, "%s's pool, in use or idle", pool->title);
        entry.bytes = totals->in_use = totals->reserved;
        enter(draft, entry);
        return;
    }
    drop_unmapped_buffers(draft, pool, totals);
    if (text_is(draft->event->kind, EVENT_POOL_OOM) && text_is(draft->event->name, pool->name)) {
        entry.label = verdict_text(verdict, "other memory in use in %s's pool", pool->title);
        entry.bytes = or_zero(fmin((double)draft->event->code, totals->reserved) - totals->in_use);
        totals->in_use += entry.bytes;
        enter(draft, entry);
    }
    totals->reserved = fmax(totals->reserved, totals->in_use);
    enter_graph_pools(draft, pool, totals);
    enter(draft, (struct entry){.group = CACHE,
                                .label = verdict_text(verdict, "idle in %s's pool", pool->title),
                                .pid = entry.pid,
                                .bytes = pool_idle(totals)});
}

// A short job may fail before NVML is first read.
static double soon_after(const struct series *series, double time) {
    if (series && series->points.count && series->points.items[0].time > time &&
        series->points.items[0].time <= time + NVML_DELAY_SECONDS)
        return series->points.items[0].time;
    return time;
}

static void enter_overhead(struct draft *draft) {
    const char *label = draft->user.process->row.hooked ? "context and loaded code" : "all that the process holds";
    for (int kind = SITE_STREAM; kind <= SITE_CONTEXT; kind++)
        if (draft->objects[kind] > (kind == SITE_CONTEXT) && kind != SITE_MODULE && kind != SITE_EVENT)
            label = verdict_text(draft->context->verdict, "%s, %s %s%s", label, count_text(draft->objects[kind]).text,
                                 site_kind_name(kind), draft->objects[kind] > 1 ? "s" : "");
    double time = draft->event->time, bytes = overhead_at(draft->user, time);
    if (isnan(bytes)) bytes = overhead_at(draft->user, time + NVML_DELAY_SECONDS / 2); // it was not yet sampled
    bytes -= draft->graphics_bytes;
    enter(draft, (struct entry){DRIVER, label, 0, draft->user.process->row.pid, bytes, true, NULL});
}

static double enter_idle_pools_of(struct draft *draft, struct gpu_user sibling, double held) {
    double all_idle = 0, time = draft->event->time;
    for (size_t i = 0; i < POOL_COUNT; i++) {
        if (!pool_at(i)->in_use_metric) continue;
        // A pool that is full during each step is not idle between them.
        double idle = series_at(user_series(sibling, pool_at(i)->reserved_metric), time) -
                      series_high(user_series(sibling, pool_at(i)->in_use_metric), time - NVML_DELAY_SECONDS, time);
        idle = fmin(or_zero(idle - graph_pools_at(sibling, pool_at(i), time)), held - all_idle);
        if (!(idle > 0)) continue;
        const char *label = verdict_text(draft->context->verdict, "idle in %s's pool, in %s", pool_at(i)->title,
                                         or_empty(sibling.process->row.name));
        enter(draft, (struct entry){CACHE, label, 0, sibling.process->row.pid, idle, true, NULL});
        draft->totals.pools[i].idle_elsewhere += idle;
        all_idle += idle;
    }
    return all_idle;
}

static void enter_other_processes(struct draft *draft) {
    const struct model *model = draft->user.model;
    double most[2] = {0, 0};
    for (size_t i = 0; i < model->processes.count; i++) {
        struct gpu_user other = {model, model->processes.items[i], draft->user.device};
        const struct row_process *row = &other.process->row;
        if (other.process == draft->user.process) continue;
        double time = draft->event->time;
        double bytes =
            held_at(other, row->in_job ? time : soon_after(user_series(other, METRIC_GPU_PROCESS_BYTES), time));
        if (!(bytes > 0)) continue;
        if (bytes > most[row->in_job])
            *(row->in_job ? &draft->totals.largest_sibling : &draft->totals.largest_neighbour) = other.process;
        most[row->in_job] = fmax(most[row->in_job], bytes);
        if (row->in_job) bytes -= enter_idle_pools_of(draft, other, bytes);
        const char *label = row->name ? row->name : "a process";
        if (!row->in_job && row->user) label = verdict_text(draft->context->verdict, "%s (user %s)", label, row->user);
        enter(draft, (struct entry){row->in_job ? JOB_PROCESS : OTHER_PROCESS, label, 0, row->pid, bytes, true, NULL});
    }
}

static double entered_bytes(const struct draft *draft) {
    double bytes = 0;
    for (size_t i = 0; i < draft->entries.count; i++) bytes += draft->entries.items[i].bytes;
    return bytes;
}

// NVML's total includes this, and CUDA's does not.
static double driver_reserve(const struct draft *draft) {
    return or_zero(series_last(model_series(draft->user.model, METRIC_GPU_RESERVED, 0, draft->user.device)));
}

// What has lately been in use beyond the processes that can be seen.
static double usual_unattributed(const struct draft *draft) {
    const struct model *model = draft->user.model;
    const struct series *used = model_series(model, METRIC_GPU_USED, 0, draft->user.device);
    double least = NAN;
    for (int reading = 0; reading < 4; reading++) {
        double time = draft->event->time - reading * NVML_DELAY_SECONDS / 4;
        double rest =
            fmax(series_at(used, time), host_memory_used_at(model, draft->user.device, time)) - driver_reserve(draft);
        for (size_t i = 0; i < model->processes.count; i++)
            rest -= held_at((struct gpu_user){model, model->processes.items[i], draft->user.device}, time);
        if (rest >= 0) least = fmin(least, rest);
    }
    return or_zero(least);
}

// Sampled figures may be stale, so they give way first when the rows come to more than was in use.
static void balance(struct draft *draft) {
    struct gpu_totals *totals = &draft->totals;
    if (isnan(totals->free)) totals->free = or_zero(totals->total - entered_bytes(draft) - usual_unattributed(draft));
    double excess = entered_bytes(draft) - (totals->total - totals->free);
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; excess > 0 && i < draft->entries.count; i++) {
            struct entry *entry = &draft->entries.items[i];
            double cut = entry->is_estimate || pass ? fmin(excess, entry->bytes) : 0;
            entry->bytes -= cut;
            excess -= cut;
        }
    totals->unattributed = or_zero(-excess);
}

static int compare_entries(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    return a->group != b->group ? (int)a->group - (int)b->group : (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static struct ledger *write_ledger(struct draft *draft) {
    struct verdict *verdict = draft->context->verdict;
    struct ledger *ledger = verdict_new_ledger(verdict, draft->user.device, draft->event->time, draft->totals.total);
    if (draft->entries.count) qsort(draft->entries.items, draft->entries.count, sizeof(struct entry), compare_entries);
    size_t rows[GROUP_COUNT] = {0};
    for (size_t i = 0; i < draft->entries.count; i++) {
        const struct entry *entry = &draft->entries.items[i];
        if (!(entry->bytes > 0)) continue;
        if (++rows[entry->group] > ROWS_PER_GROUP) {
            struct ledger_row *rest = &ledger->rows.items[ledger->rows.count - 1];
            *rest = (struct ledger_row){
                rest->group, verdict_text(verdict, "%zu smaller holders", rows[entry->group] - ROWS_PER_GROUP + 1),
                .bytes = rest->bytes + entry->bytes};
            continue;
        }
        *LIST_PUSH(&ledger->rows) = (struct ledger_row){
            GROUP_NAMES[entry->group], arena_strdup(&verdict->arena, entry->label),
            locate(draft->context, 0, entry->stack, NO_DEVICE).where, entry->pid, .bytes = entry->bytes};
    }
    *LIST_PUSH(&ledger->rows) = (struct ledger_row){"free", "free", .bytes = draft->totals.free};
    *LIST_PUSH(&ledger->rows) =
        (struct ledger_row){"unattributed", "unattributed", .bytes = draft->totals.unattributed};
    return ledger;
}

struct gpu_totals gpu_totals_at(const struct rule_context *context, const struct row_event *event) {
    const struct model *model = context->model;
    const struct row_device *device = model_device(model, event->device);
    struct draft draft = {context, event, .user = {model, model_process(model, event->process), event->device}};
    struct gpu_totals *totals = &draft.totals;
    bool is_exact = event->total_bytes > 0 && event->free_bytes >= 0 && event->free_bytes <= event->total_bytes;
    totals->total = is_exact ? event->total_bytes : device ? device->total_bytes : NAN;
    totals->free = is_exact ? event->free_bytes : NAN;
    if (!draft.user.process) return *totals;
    enter_holdings(&draft);
    for (size_t i = 0; i < POOL_COUNT; i++) enter_pool(&draft, pool_at(i));
    enter_overhead(&draft);
    enter_other_processes(&draft);
    if (!is_exact)
        enter(&draft, (struct entry){DRIVER, "reserved by the driver", 0, 0, driver_reserve(&draft), true, NULL});
    if (totals->total > 0 && isfinite(totals->total)) {
        balance(&draft);
        totals->ledger = write_ledger(&draft);
        name_parts(context, gpu_memory_parts(model, event), fmax(MIB, entered_bytes(&draft) / 200),
                   &totals->ledger->parts);
    }
    for (size_t i = 0; i < draft.entries.count; i++) {
        const struct entry *entry = &draft.entries.items[i];
        if (entry->group == OTHER_PROCESS)
            totals->neighbours += entry->bytes;
        else if (entry->group == JOB_PROCESS)
            totals->siblings += entry->bytes;
        else if (entry->pid == draft.user.process->row.pid)
            totals->own += entry->bytes;
    }
    free(draft.entries.items);
    map_free(&draft.places);
    return *totals;
}
