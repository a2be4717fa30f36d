// The words for each cause of gpu-oom: a summary, its figures and a fix that fits the framework.
#include <math.h>
#include <strings.h>

#include "analysis/holders/figures.h"
#include "base/strings.h"
#include "base/units.h"
#include "rules/gpu-oom/diagnosis.h"
#include "rules/shared/holder_text.h"
#include "schema/names.h"

enum { LINES_NAMED = 3 };

struct description {
    const struct rule_context *context;
    struct verdict *verdict;
    const struct failure *failure;
    const struct diagnosis *diagnosis;
    const struct gpu_totals *totals;
    struct finding *finding;
    const char *request; // "a request for 2 GiB", "cuCtxCreate"
};

static bool is_either_set(const struct description *oom, const char *const settings[2]) {
    const struct failure *failure = oom->failure;
    const char *at_start = model_fact(failure->user.model, failure->user.process->row.id, FACT_ALLOCATOR_SETTINGS);
    for (size_t i = 0; i < 2 && settings[i]; i++)
        if (strcasestr(or_empty(failure->event->text), settings[i]) || strcasestr(or_empty(at_start), settings[i]))
            return true;
    return false;
}

// The value of one of the allocators' variables, as the process last had it; NULL if it is unset.
static const char *setting_of(const struct description *oom, const char *name) {
    const struct failure *failure = oom->failure;
    const char *line = *or_empty(failure->event->text)
                           ? failure->event->text
                           : model_fact(failure->user.model, failure->user.process->row.id, FACT_ALLOCATOR_SETTINGS);
    for (; name && line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!text_starts(line, name) || line[strlen(name)] != '=') continue;
        line += strlen(name) + 1;
        return verdict_text(oom->verdict, "%.*s", (int)strcspn(line, "\n"), line);
    }
    return NULL;
}

// Advice that named the other variable would clash with the job's own, or hide it.
static const char *variable_in_use(const struct description *oom, const char *const names[2]) {
    return names[!setting_of(oom, names[0]) && setting_of(oom, names[1])];
}

static const char *limit_of(const struct description *oom, const struct pool *pool) {
    const char *variable = variable_in_use(oom, pool->preallocation.share);
    return variable ? verdict_text(oom->verdict, "`%s`", variable) : pool->limit;
}

// NULL if that has been done.
static const char *defragmenting_fix(const struct description *oom, const struct pool *pool) {
    const char *variable = variable_in_use(oom, pool->options), *options = setting_of(oom, variable);
    if (is_either_set(oom, pool->defragmented_by)) return NULL;
    if (is_either_set(oom, pool->preallocation.off))
        return verdict_text(oom->verdict, "let %s preallocate its pool in one piece", pool->title);
    if (!variable) return pool->defragment;
    if (!*or_empty(options)) return verdict_text(oom->verdict, "set `%s=%s`", variable, pool->defragmenting_option);
    if (strcasestr(options, pool->defragmenting_option)) return NULL;
    return verdict_text(oom->verdict, "add `%s` to `%s`", pool->defragmenting_option, variable);
}

static void tell_oversized(const struct description *oom) {
    struct finding *finding = oom->finding;
    uint64_t bytes = oom->failure->event->bytes;
    if (bytes > INT64_MAX) {
        uint64_t magnitude = 0 - bytes;
        finding->summary = "a request for GPU memory has a negative size, which wrapped around to a huge one";
        evidence_number(finding, "signed_bytes", -(double)magnitude);
        verdict_say(oom->verdict, &finding->details, "%llu bytes is -%s as a signed number", (unsigned long long)bytes,
                    count_text((double)magnitude).text);
        finding->fix =
            "compute the size in `size_t` or `int64_t` from the first factor on: a 32-bit product overflowed, or a "
            "count is negative";
        return;
    }
    finding->summary = verdict_text(oom->verdict, "%s would not fit even an empty GPU of %s", oom->request,
                                    bytes_text(oom->totals->total).text);
    finding->fix = verdict_text(oom->verdict,
                                "check the shape that gives this size, for an unintended broadcast or a count that was "
                                "never set; if it is meant, work in %s or more pieces",
                                count_text(ceil(2 * oom->diagnosis->requested / oom->totals->total)).text);
}

static void tell_leak(const struct description *oom) {
    struct finding *finding = oom->finding;
    struct location request = finding->location;
    request.label = verdict_text(oom->verdict, "%s failed here", oom->request);
    *LIST_PUSH(&finding->related) = request;
    double failed = finding->to;
    describe_leak(oom->context, &GPU_LEAK_WORDS, &oom->diagnosis->leak, finding);
    finding->summary = verdict_text(oom->verdict, "a leak used up the GPU's memory: %s",
                                    leak_summary(oom->context, &GPU_LEAK_WORDS, &oom->diagnosis->leak));
    evidence_text(oom->verdict, finding, "leak_cause", gpu_part_cause(&oom->diagnosis->leak.parts.items[0]));
    finding->to = failed;
    evidence_number(finding, "seconds_to_full", 0);
    evidence_number(finding, "steps_to_full", 0);
}

static const char *preallocation_fix(const struct description *oom, const struct pool *pool,
                                     const struct pool_totals *held) {
    double total = oom->totals->total, peak = series_last(user_series(oom->failure->user, pool->peak_metric));
    double least = ceil(120 * fmax(peak, held->in_use) / total + 1) / 100;
    double most = floor(100 * (held->reserved - oom->diagnosis->shortfall) / total) / 100;
    if (is_either_set(oom, pool->preallocation.off))
        return verdict_text(oom->verdict,
                            "%s keeps what it once needed: set `%s` to have it give memory back, or limit it with %s",
                            pool->title, pool->preallocation.gives_back, limit_of(oom, pool));
    const char *turn_off = verdict_text(oom->verdict, "%s before %s starts", pool->release, pool->title);
    if (held->idle_elsewhere > pool_idle(held) || least > most)
        return verdict_text(oom->verdict, "%s, so that it takes only what it uses", turn_off);
    evidence_number(oom->finding, pool->preallocation.share_evidence, least);
    return verdict_text(oom->verdict, "%s, or `%s=%.2f`, which covers its use so far (above %.2f this request fails)",
                        turn_off, variable_in_use(oom, pool->preallocation.share), least, most);
}

static void tell_cache_starved(const struct description *oom) {
    const struct pool *starver = oom->diagnosis->starver;
    const struct pool_totals *pool = &oom->totals->pools[pool_index(starver)];
    bool is_elsewhere = pool->idle_elsewhere > pool_idle(pool) || starver == oom->failure->pool;
    struct figure idle = bytes_text(is_elsewhere ? pool->idle_elsewhere : pool_idle(pool));
    oom->finding->summary = verdict_text(oom->verdict, "%s failed while %s sat idle in %s's pool%s", oom->request,
                                         idle.text, starver->title, is_elsewhere ? " in another process" : "");
    if (starver->preallocation.share[0])
        oom->finding->fix = preallocation_fix(oom, starver, pool);
    else if (!starver->empty_cache)
        oom->finding->fix = starver->release;
    else if (is_elsewhere)
        oom->finding->fix = verdict_text(
            oom->verdict, "call %s in that process after its peak, which frees up to %s, or cap it with %s",
            starver->empty_cache, idle.text, starver->set_limit);
    else
        oom->finding->fix = verdict_text(
            oom->verdict,
            "call %s before this call, which frees up to %s, or have it take its memory from %s's allocator",
            starver->empty_cache, idle.text, starver->title);
}

static void tell_closed_pool(const struct description *oom) {
    const struct pool *pool = oom->diagnosis->starver;
    oom->finding->summary =
        verdict_text(oom->verdict, "%s failed while %s's pool held %s, of which an unknown part is idle", oom->request,
                     pool->title, bytes_text(oom->totals->pools[pool_index(pool)].reserved).text);
    oom->finding->fix =
        verdict_text(oom->verdict, "if %s shows that much of it is idle, %s", pool->inspect, pool->release);
}

static void tell_fragmentation(const struct description *oom) {
    const struct pool *pool = oom->failure->pool;
    oom->finding->summary =
        verdict_text(oom->verdict, "%s failed although %s's pool has %s idle: it is not in one piece", oom->request,
                     pool->title, bytes_text(pool_idle(&oom->totals->pools[pool_index(pool)])).text);
    const char *reorder = "allocate long-lived buffers first, and keep sizes the same from step to step";
    const char *setting = defragmenting_fix(oom, pool);
    oom->finding->fix = setting ? verdict_text(oom->verdict, "%s; or %s", setting, reorder) : reorder;
}

static void tell_other_process(const struct description *oom) {
    const struct gpu_totals *totals = oom->totals;
    struct finding *finding = oom->finding;
    double most = fmax(totals->unattributed, fmax(totals->neighbours, totals->siblings));
    const struct process *holder = most == totals->neighbours ? totals->largest_neighbour
                                   : most == totals->siblings ? totals->largest_sibling
                                                              : NULL;
    const char *who = !holder              ? "processes that cannot be seen from here"
                      : holder->row.in_job ? "the job's other processes"
                                           : "processes outside the job";
    finding->summary = verdict_text(oom->verdict, "%s failed because %s hold %s of the GPU's %s", oom->request, who,
                                    bytes_text(most).text, bytes_text(totals->total).text);
    verdict_say(oom->verdict, &finding->details, "the process that failed held %s", bytes_text(totals->own).text);
    if (!holder) {
        finding->fix =
            "run `nvidia-smi` on the host, outside any container, to see who shares the GPU; or use another GPU";
        return;
    }
    evidence_number(finding, "holder_pid", holder->row.pid);
    const char *name = verdict_text(oom->verdict, "%s (pid %d%s%s)", holder->row.name ? holder->row.name : "a process",
                                    holder->row.pid, holder->row.user ? ", user " : "", or_empty(holder->row.user));
    verdict_say(oom->verdict, &finding->details, "the largest of the others is %s", name);
    finding->fix =
        holder->row.in_job
            ? "give each process its own GPU, with `torch.cuda.set_device(local_rank)` or `CUDA_VISIBLE_DEVICES`, "
              "or run fewer of them on this one"
            : verdict_text(
                  oom->verdict,
                  "choose a free GPU with `CUDA_VISIBLE_DEVICES`, or wait for %s to end, or stop it if it is yours",
                  name);
}

static const struct ledger_row *largest_below(const struct ledger *ledger, const struct ledger_row *previous) {
    const struct ledger_row *largest = NULL;
    for (size_t i = 0; i < ledger->rows.count; i++) {
        const struct ledger_row *row = &ledger->rows.items[i];
        bool comes_later =
            !previous || row->bytes < previous->bytes || (row->bytes == previous->bytes && row > previous);
        if (row->where && comes_later && (!largest || row->bytes > largest->bytes)) largest = row;
    }
    return largest;
}

static void name_lines(const struct description *oom) {
    const struct ledger_row *row = NULL;
    const char *text = NULL;
    for (int i = 0; i < LINES_NAMED && (row = largest_below(oom->totals->ledger, row)); i++) {
        if (i && row->bytes < oom->totals->own / 50) break;
        text = verdict_text(oom->verdict, "%s%s%s at %s", or_empty(text), text ? ", " : "", bytes_text(row->bytes).text,
                            line_text(oom->verdict, row->where));
    }
    if (text) verdict_say(oom->verdict, &oom->finding->details, "most of it was made here: %s", text);
}

static const char *shrinking_fix(const struct description *oom) {
    const struct model *model = oom->failure->user.model;
    int stack = oom->failure->event->stack;
    for (size_t i = 0; i < POOL_COUNT; i++)
        if (oom->totals->pools[i].for_graphs > oom->totals->own / 4) return pool_at(i)->graph_pools;
    if (stack_is_loading_model(model, stack))
        return "the model and its optimiser state do not fit: use a 16-bit or quantised type, or shard or offload them";
    if (oom->failure->pool && oom->failure->pool->shrink) return oom->failure->pool->shrink;
    return "free what is no longer needed before this call, or work in smaller pieces";
}

static const char *raising_fix(const struct description *oom, const struct pool *pool, double needed) {
    double fraction = ceil(105 * needed / oom->totals->total) / 100;
    if (!limit_of(oom, pool) || fraction > 0.95 * (oom->totals->own + oom->totals->free) / oom->totals->total)
        return shrinking_fix(oom);
    if (pool->preallocation.share[0]) evidence_number(oom->finding, pool->preallocation.share_evidence, fraction);
    return verdict_text(oom->verdict, "raise %s to at least %.2f; or %s", limit_of(oom, pool), fraction,
                        shrinking_fix(oom));
}

// A small one would only put the failure off until the next request.
static void name_unused_variable(const struct description *oom, double lacking) {
    const struct process *process = oom->failure->user.process;
    double time = oom->failure->event->time;
    struct memory_part unused = largest_unused_variable(oom->context->model, process, time);
    bool is_enough = unused.bytes >= lacking;
    if (!unused.holder || (!is_enough && unused.bytes < oom->totals->own / 100)) return;
    const char *path = unused.holder->row.path;
    evidence_number(oom->finding, "unused_bytes", unused.bytes);
    add_kept_by(oom->context, oom->finding, unused.holder, nearest_read(oom->context->model, process, time),
                unused.bytes);
    verdict_say(oom->verdict, &oom->finding->details, "no step uses `%s`, which keeps %s%s", path,
                bytes_text(unused.bytes).text, is_enough ? ": without it this request would have fitted" : "");
    oom->finding->fix = verdict_text(oom->verdict, "`del %s` once it has been used, or keep it on the CPU; %s, %s",
                                     path, is_enough ? "if the step needs still more" : "besides", oom->finding->fix);
}

static void tell_working_set(const struct description *oom) {
    const struct diagnosis *diagnosis = oom->diagnosis;
    const struct pool *pool = oom->failure->pool;
    struct pool_totals own = pool ? oom->totals->pools[pool_index(pool)] : (struct pool_totals){0};
    double live = diagnosis->is_capped ? own.in_use : oom->totals->own - pool_idle(&own);
    oom->finding->summary = verdict_text(
        oom->verdict, "%s failed: the %s in use leaves no room for it%s", oom->request, bytes_text(live).text,
        pool && diagnosis->is_capped ? verdict_text(oom->verdict, " under %s's limit", pool->title) : "");
    double over = diagnosis->shortfall;
    if (pool && diagnosis->is_capped && pool->limit_metric)
        over = live + diagnosis->requested - fmax(pool_limit(oom->failure->user, pool), own.reserved);
    else if (diagnosis->is_capped)
        over = NAN;
    if (over > 1) {
        evidence_number(oom->finding, "over_bytes", over);
        verdict_say(oom->verdict, &oom->finding->details,
                    "it is at least %s over, and more if the step had further to go", bytes_text(over).text);
    }
    name_lines(oom);
    if (pool && !diagnosis->is_capped && pool_idle(&own) >= fmax(over, oom->totals->own / 50))
        verdict_say(oom->verdict, &oom->finding->notes,
                    "%s is idle in pieces that the pool cannot give back, which would just cover it",
                    bytes_text(pool_idle(&own)).text);
    oom->finding->fix =
        pool && diagnosis->is_capped ? raising_fix(oom, pool, live + diagnosis->requested) : shrinking_fix(oom);
    name_unused_variable(oom, isnan(over) ? diagnosis->requested : over);
}

static void tell_unknown(const struct description *oom) {
    oom->finding->summary = verdict_text(oom->verdict, "%s failed for lack of memory, %s", oom->request,
                                         oom->totals->ledger ? "though the GPU had enough free just afterwards"
                                                             : "and the GPU's state is unknown");
    oom->finding->fix = "check for a limit other than the GPU's size: `ulimit -v`, locked or host memory, an MPS or "
                        "container quota, or a process that held the memory for a moment";
}

static const struct {
    const char *name;
    void (*tell)(const struct description *oom);
} CAUSES[] = {
    [OOM_OVERSIZED] = {"oversized-request", tell_oversized},
    [OOM_LEAK] = {"leak", tell_leak},
    [OOM_CACHE_STARVED] = {"cache-starved", tell_cache_starved},
    [OOM_FRAGMENTATION] = {"fragmentation", tell_fragmentation},
    [OOM_OTHER_PROCESS] = {"other-process", tell_other_process},
    [OOM_CLOSED_POOL] = {"unknown", tell_closed_pool},
    [OOM_WORKING_SET] = {"working-set", tell_working_set},
    [OOM_UNKNOWN] = {"unknown", tell_unknown},
};

static void give_figures(const struct description *oom) {
    double cached = 0, requested = oom->diagnosis->requested;
    for (size_t i = 0; i < POOL_COUNT; i++)
        cached += pool_idle(&oom->totals->pools[i]) + oom->totals->pools[i].idle_elsewhere;
    evidence_number(oom->finding, "requested_bytes", requested > 0 ? requested : NAN);
    evidence_number(oom->finding, "free_bytes", oom->totals->free);
    evidence_number(oom->finding, "cached_bytes", cached);
    evidence_number(oom->finding, "total_bytes", oom->totals->total);
    evidence_number(oom->finding, "other_process_bytes", oom->totals->neighbours + oom->totals->siblings);
    evidence_number(oom->finding, "failures", oom->failure->count);
    evidence_text(oom->verdict, oom->finding, "call", or_empty(oom->failure->event->name));
    if (oom->totals->ledger)
        verdict_say(oom->verdict, &oom->finding->details, "at the failure, %s of %s was free%s",
                    bytes_text(oom->totals->free).text, bytes_text(oom->totals->total).text,
                    cached > 0 ? verdict_text(oom->verdict, " and %s idle in pools", bytes_text(cached).text) : "");
}

static void relate_error(const struct description *oom, const struct row_event *error, const char *when) {
    if (!error) return;
    struct location location = locate(oom->context, error->process, error->stack, error->device);
    location.label = verdict_text(oom->verdict, "%s: %s returned CUDA error %lld", when, or_empty(error->name),
                                  (long long)error->code);
    *LIST_PUSH(&oom->finding->related) = location;
}

struct finding *oom_describe(const struct rule_context *context, const struct failure *failure,
                             const struct diagnosis *diagnosis) {
    struct verdict *verdict = context->verdict;
    const struct row_event *event = failure->event;
    struct finding *finding = verdict_add(verdict, "gpu-oom", CAUSES[diagnosis->cause].name,
                                          failure->is_fatal ? SEVERITY_ERROR : SEVERITY_NOTE);
    struct description oom = {context, verdict, failure, diagnosis, &diagnosis->totals, finding, or_empty(event->name)};
    if (event->bytes) oom.request = verdict_text(verdict, "a request for %s", bytes_text(diagnosis->requested).text);
    finding->location = locate(context, event->process, event->stack, event->device);
    finding->traits = TRAIT_GPU | TRAIT_OUT_OF_MEMORY;
    finding->from = finding->to = event->time;
    finding->ledger = diagnosis->totals.ledger;
    give_figures(&oom);
    CAUSES[diagnosis->cause].tell(&oom);
    relate_error(&oom, failure->earlier_error, "earlier, and the program went on");
    relate_error(&oom, failure->later_error, "the program went on without the memory");
    if (!failure->is_fatal) {
        verdict_say(verdict, &finding->details, "%s", finding->summary);
        finding->summary = "the program ran out of GPU memory and handled it";
        finding->fix = verdict_text(verdict, "none is needed for a search or a probe; otherwise, %s", finding->fix);
    }
    if (failure->count > 1)
        verdict_say(verdict, &finding->notes, "this was the last of %d recorded failures", failure->count);
    return finding;
}
