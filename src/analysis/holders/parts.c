#include "analysis/holders/parts.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/gpu/usage.h"
#include "analysis/holders/figures.h"
#include "base/map.h"
#include "schema/names_host.h"

static const double MOST_OF_IT = 0.6, STALE_SECONDS = 5, SAMPLE_SECONDS = 0.2;

// The holder under whose name a holder's own memory is shown, with what that is.
struct naming {
    const struct holder *name;
    enum class_role role;
    bool is_settled; // nothing further down is a better name, but for a model or an optimizer
    double own;
};

struct division {
    const struct model *model;
    const struct process *process;
    double time; // of the read
    struct naming *namings;
    struct map places; // from a holder's id, counting from 1
    memory_parts parts;
};

static struct naming *naming_of(const struct division *division, const struct holder *holder) {
    return &division->namings[map_get(&division->places, (uint64_t)holder->row.id) - 1];
}

// A name goes down as far as a model, an optimizer or the first container, and on to an entry that has most of that.
static struct naming name_holder(const struct division *division, const struct holder *holder,
                                 double (*size)(const struct holder *, double)) {
    struct naming above = holder->parent ? *naming_of(division, holder->parent) : (struct naming){.name = holder};
    enum class_role role = known_of_classes(holder->row.classes).role;
    if (role && role != above.role) return (struct naming){holder, .role = role};
    bool is_most = size(holder, division->time) >= MOST_OF_IT * size(above.name, division->time);
    if (holder_is_item(holder)) above.is_settled |= above.name->items != NULL;
    if (above.is_settled || holder_is_item(holder)) return above;
    if (holder->items && !above.name->items)
        return (struct naming){holder, .role = above.role == CLASS_OPTIMIZER ? above.role : CLASS_NO_ROLE};
    return is_most && !above.role ? (struct naming){.name = holder} : above;
}

static struct division divide(const struct model *model, const struct process *process, double time,
                              double (*size)(const struct holder *, double)) {
    struct division division = {model, process, nearest_read(model, process, time),
                                .namings = xcalloc(process->holders.count + 1, sizeof *division.namings)};
    for (size_t i = 0; i < process->holders.count; i++) {
        map_set(&division.places, (uint64_t)process->holders.items[i]->row.id, i + 1);
        division.namings[i] = name_holder(&division, process->holders.items[i], size);
    }
    return division;
}

static void add_part(struct division *division, struct memory_part part) {
    if (!(part.bytes > 0)) return;
    for (size_t i = 0; i < division->parts.count; i++) {
        struct memory_part *other = &division->parts.items[i];
        if (other->kind != part.kind || other->holder != part.holder ||
            stack_line_key(division->model, other->stack) != stack_line_key(division->model, part.stack))
            continue;
        other->bytes += part.bytes;
        return;
    }
    *LIST_PUSH(&division->parts) = part;
}

static int largest_first(const void *left, const void *right) {
    const struct memory_part *a = left, *b = right;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static memory_parts finish(struct division *division) {
    if (division->parts.count)
        qsort(division->parts.items, division->parts.count, sizeof(struct memory_part), largest_first);
    free(division->namings);
    map_free(&division->places);
    return division->parts;
}

// Each naming's `own` comes in as all that the holder leads to. Of `most` bytes, this gives those that it shared
// out. If the holders had most of all that there was at the read, they also get what has been added since.
static double share_out(struct division *division, double most, double all_then, bool in_backward) {
    const struct process *process = division->process;
    double total = 0;
    for (size_t i = 0; i < process->holders.count; i++)
        if (process->holders.items[i]->parent)
            naming_of(division, process->holders.items[i]->parent)->own -= division->namings[i].own;
    for (size_t i = 0; i < process->holders.count; i++) total += or_zero(division->namings[i].own);
    double named =
        fmax(fmin(total, most), total >= MOST_OF_IT * all_then && total > 0 ? most - fmax(all_then - total, 0) : 0);
    for (size_t i = 0; i < process->holders.count; i++) {
        struct naming naming = division->namings[i];
        enum part_kind kind = naming.role == CLASS_OPTIMIZER ? PART_OPTIMIZER
                              : !naming.role                 ? PART_VARIABLE
                              : in_backward                  ? PART_GRADIENTS
                                                             : PART_MODEL;
        // A step's own loss keeps its graph, as it should.
        if (holder_form_of(naming.name) == FORM_GRAPHS && naming.name->row.objects == 1 && !naming.name->items &&
            !naming.role)
            kind = PART_SAVED;
        bool is_named = kind != PART_GRADIENTS && kind != PART_SAVED;
        add_part(division, (struct memory_part){kind, is_named ? naming.name : NULL, 0, naming.own * named / total});
    }
    return named;
}

// A site of 0 stands for what came from a pool that cannot be seen into.
static double share_out_site(struct division *division, int site, double bytes, bool in_backward) {
    for (size_t i = 0; i < division->process->holders.count; i++) {
        const struct holder *holder = division->process->holders.items[i];
        double own = site || holder->sites.count ? 0 : holder_gpu_bytes(holder, division->time);
        for (size_t j = 0; j < holder->sites.count; j++)
            if (holder->sites.items[j]->key.site == site)
                own = or_zero(series_at(holder->sites.items[j], division->time));
        division->namings[i].own = own;
    }
    const struct site *made = model_site(division->model, site);
    return share_out(division, bytes,
                     made ? series_high(made->bytes, division->time - 1, division->time + SAMPLE_SECONDS) : NAN,
                     in_backward);
}

static struct memory_part unheld_part(const struct division *division, const struct site *site, double bytes) {
    bool trains = false;
    for (size_t i = 0; i < division->process->sites.count; i++)
        trains |= division->process->sites.items[i]->row.in_backward;
    if (site->row.in_backward) return (struct memory_part){PART_GRADIENTS, .bytes = bytes};
    if (stack_is_in_forward_pass(division->model, site->row.stack))
        return (struct memory_part){trains ? PART_SAVED : PART_ACTIVATIONS, .bytes = bytes};
    if (stack_has_tag(stack_below_user(model_stack(division->model, site->row.stack)), TAG(OPTIMIZER)))
        return (struct memory_part){PART_OPTIMIZER, .bytes = bytes};
    return (struct memory_part){PART_UNNAMED, NULL, site->row.stack, bytes};
}

memory_parts gpu_memory_parts(const struct model *model, const struct row_event *event) {
    const struct process *process = model_process(model, event->process);
    if (!process || !heap_reads(model, process)) return (memory_parts){0};
    struct division division = divide(model, process, event->time, holder_gpu_bytes);
    double in_closed_pools = 0;
    for (size_t i = 0; i < event->holding_count; i++) {
        struct holding held = event->holdings[i];
        const struct site *site = model_site(model, held.site);
        if (!site || site->row.device != event->device || !(held.bytes > 0)) continue;
        const struct pool *pool = site_role(site) == ROLE_GPU_MEMORY ? pool_named(site->row.pool) : NULL;
        if (pool && !pool_is_open(model, process, pool, event->device)) in_closed_pools += held.bytes;
        if (pool || (site_role(site) != ROLE_IN_POOL && site_role(site) != ROLE_GPU_MEMORY)) continue;
        double named = share_out_site(&division, site->row.id, held.bytes, site->row.in_backward);
        add_part(&division, unheld_part(&division, site, held.bytes - named));
    }
    if (in_closed_pools > 0) share_out_site(&division, 0, in_closed_pools, false);
    return finish(&division);
}

memory_parts host_memory_parts_at(const struct model *model, const struct process *process, double time, double most) {
    if (!heap_reads(model, process)) return (memory_parts){0};
    struct division division = divide(model, process, time, holder_host_bytes);
    for (size_t i = 0; i < process->holders.count; i++)
        division.namings[i].own = holder_host_bytes(process->holders.items[i], division.time);
    share_out(&division, most, NAN, false);
    return finish(&division);
}

memory_parts host_memory_parts(const struct model *model, const struct process *process) {
    const struct series *reads = heap_reads(model, process);
    double time = NAN, most = 0;
    double peak = series_high(model_series(model, METRIC_HOST_FOOTPRINT, process->row.id, NO_DEVICE), 0, INFINITY);
    double resident = series_high(model_series(model, METRIC_HOST_ANONYMOUS, process->row.id, NO_DEVICE), 0, INFINITY);
    for (size_t i = 0; reads && i < reads->points.count; i++) {
        double bytes = 0;
        for (size_t j = 0; j < process->holders.count; j++)
            if (!process->holders.items[j]->parent)
                bytes += holder_host_bytes(process->holders.items[j], reads->points.items[i].time);
        // A read that found far more than the process ever had was torn.
        if (bytes > most && bytes <= 2 * fmax(peak, resident)) most = bytes, time = reads->points.items[i].time;
    }
    return isnan(time) ? (memory_parts){0} : host_memory_parts_at(model, process, time, peak);
}

struct memory_part largest_unused_variable(const struct model *model, const struct process *process, double time) {
    struct memory_part largest = {0};
    double read = nearest_read(model, process, time);
    for (size_t i = 0; i < process->holders.count && fabs(read - time) <= STALE_SECONDS; i++) {
        const struct holder *holder = process->holders.items[i];
        double bytes = holder_gpu_bytes(holder, read) - or_zero(series_at(holder->aliased, read));
        if (holder->row.is_unused && bytes > largest.bytes)
            largest = (struct memory_part){PART_VARIABLE, holder, 0, bytes};
    }
    return largest;
}
