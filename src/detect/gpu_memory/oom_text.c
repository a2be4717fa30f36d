// The words for each cause of gpu-oom: a summary, its figures and a fix that fits the framework.
#include <math.h>
#include <strings.h>

#include "base/strings.h"
#include "base/units.h"
#include "detect/gpu_memory/failure.h"
#include "store/names.h"
#include "store/names_jax.h"

enum { HOLDERS_NAMED = 3 };

struct story {
    const struct inquiry *inquiry;
    struct verdict *verdict;
    const struct failure *failure;
    const struct diagnosis *diagnosis;
    const struct books *books;
    struct finding *finding;
    const char *request; // "a request for 2 GiB", "cuCtxCreate"
};

static bool is_set(const struct story *story, const char *setting) {
    const struct failure *failure = story->failure;
    const char *at_start = model_fact(failure->user.model, failure->user.process->row.id, FACT_ALLOCATOR_SETTINGS);
    return strcasestr(or_empty(failure->event->text), setting) || strcasestr(or_empty(at_start), setting);
}

static bool jax_preallocates(const struct story *story) {
    return !is_set(story, "XLA_PYTHON_CLIENT_PREALLOCATE=false") && !is_set(story, "XLA_PYTHON_CLIENT_PREALLOCATE=0");
}

static void tell_oversized(const struct story *story) {
    struct finding *finding = story->finding;
    uint64_t bytes = story->failure->event->bytes;
    if (bytes > INT64_MAX) {
        uint64_t magnitude = 0 - bytes;
        finding->summary = "a request for GPU memory has a negative size, which wrapped around to a huge one";
        evidence_number(finding, "signed_bytes", -(double)magnitude);
        verdict_say(story->verdict, &finding->details, "%llu bytes is -%s as a signed number",
                    (unsigned long long)bytes, count_text((double)magnitude).text);
        finding->fix =
            "compute the size in `size_t` or `int64_t` from the first factor on: a 32-bit product overflowed, or a "
            "count is negative";
        return;
    }
    finding->summary = verdict_text(story->verdict, "%s would not fit even an empty GPU of %s", story->request,
                                    bytes_text(story->books->total).text);
    finding->fix = verdict_text(story->verdict,
                                "check the shape that gives this size, for an unintended broadcast or a count that was "
                                "never set; if it is meant, work in %s or more pieces",
                                count_text(ceil(2 * story->diagnosis->requested / story->books->total)).text);
}

static void tell_leak(const struct story *story) {
    struct finding *finding = story->finding;
    struct location request = finding->location;
    request.label = verdict_text(story->verdict, "%s failed here", story->request);
    *LIST_PUSH(&finding->related) = request;
    leak_describe(story->inquiry, &story->diagnosis->leak, finding);
    finding->summary = verdict_text(story->verdict, "a leak used up the GPU's memory: %s", finding->summary);
    evidence_text(story->verdict, finding, "leak_cause", pile_cause(&story->diagnosis->leak.piles.items[0]));
    evidence_number(finding, "seconds_to_full", 0);
}

static const char *jax_share_fix(const struct story *story, const struct pool_books *pool) {
    double total = story->books->total, peak = series_last(user_series(story->failure->user, METRIC_JAX_PEAK));
    double least = ceil(120 * fmax(peak, pool->in_use) / total + 1) / 100;
    double most = floor(100 * (pool->reserved - story->diagnosis->shortfall) / total) / 100;
    if (!jax_preallocates(story))
        return "JAX keeps what it once needed: set `XLA_PYTHON_CLIENT_ALLOCATOR=platform` to have it give memory back, "
               "or limit it with `XLA_PYTHON_CLIENT_MEM_FRACTION`";
    if (pool->idle_elsewhere > pool_idle(pool) || least > most)
        return "set `XLA_PYTHON_CLIENT_PREALLOCATE=false` before JAX starts, so that it takes only what it uses";
    evidence_number(story->finding, "jax_memory_fraction", least);
    return verdict_text(
        story->verdict,
        "set `XLA_PYTHON_CLIENT_PREALLOCATE=false` before JAX starts, or "
        "`XLA_PYTHON_CLIENT_MEM_FRACTION=%.2f`, which covers its use so far (above %.2f this request fails)",
        least, most);
}

static void tell_cache_starved(const struct story *story) {
    const struct pool *starver = story->diagnosis->starver;
    const struct pool_books *pool = &story->books->pools[starver - POOLS];
    bool is_elsewhere = pool->idle_elsewhere > pool_idle(pool) || starver == story->failure->pool;
    struct figure idle = bytes_text(is_elsewhere ? pool->idle_elsewhere : pool_idle(pool));
    story->finding->summary = verdict_text(story->verdict, "%s failed while %s sat idle in %s's pool%s", story->request,
                                           idle.text, starver->title, is_elsewhere ? " in another process" : "");
    if (starver == &POOLS[POOL_JAX])
        story->finding->fix = jax_share_fix(story, pool);
    else if (is_elsewhere)
        story->finding->fix =
            verdict_text(story->verdict,
                         "call `torch.cuda.empty_cache()` in that process after its peak, which frees up "
                         "to %s, or cap it with `torch.cuda.set_per_process_memory_fraction()`",
                         idle.text);
    else
        story->finding->fix =
            verdict_text(story->verdict,
                         "call `torch.cuda.empty_cache()` before this call, which frees up to %s, or have "
                         "it take its memory from PyTorch's allocator",
                         idle.text);
}

static void tell_closed_pool(const struct story *story) {
    const struct pool *pool = story->diagnosis->starver;
    story->finding->summary =
        verdict_text(story->verdict, "%s failed while %s's pool held %s, of which an unknown part is idle",
                     story->request, pool->title, bytes_text(story->books->pools[pool - POOLS].reserved).text);
    story->finding->fix =
        verdict_text(story->verdict, "if %s shows that much of it is idle, %s", pool->inspect, pool->release);
}

static void tell_fragmentation(const struct story *story) {
    const struct pool *pool = story->failure->pool;
    story->finding->summary =
        verdict_text(story->verdict, "%s failed although %s's pool has %s idle: it is not in one piece", story->request,
                     pool->title, bytes_text(pool_idle(&story->books->pools[pool - POOLS])).text);
    const char *reorder = "allocate long-lived buffers first, and keep sizes the same from step to step";
    const char *setting = NULL;
    if (pool == &POOLS[POOL_PYTORCH] && !is_set(story, "expandable_segments:True"))
        setting = "set `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`";
    if (pool == &POOLS[POOL_JAX] && !is_set(story, "ALLOCATOR=platform") && !is_set(story, "ALLOCATOR=cuda_async"))
        setting = jax_preallocates(story) ? "set `XLA_PYTHON_CLIENT_ALLOCATOR=platform`, which is slower"
                                          : "let JAX preallocate its pool in one piece";
    story->finding->fix = setting ? verdict_text(story->verdict, "%s; or %s", setting, reorder) : reorder;
}

static void tell_other_process(const struct story *story) {
    const struct books *books = story->books;
    struct finding *finding = story->finding;
    double most = fmax(books->unattributed, fmax(books->neighbours, books->siblings));
    const struct process *holder = most == books->neighbours ? books->largest_neighbour
                                   : most == books->siblings ? books->largest_sibling
                                                             : NULL;
    const char *who = !holder              ? "processes that cannot be seen from here"
                      : holder->row.in_job ? "the job's other processes"
                                           : "processes outside the job";
    finding->summary = verdict_text(story->verdict, "%s failed because %s hold %s of the GPU's %s", story->request, who,
                                    bytes_text(most).text, bytes_text(books->total).text);
    verdict_say(story->verdict, &finding->details, "the process that failed held %s", bytes_text(books->own).text);
    if (!holder) {
        finding->fix =
            "run `nvidia-smi` on the host, outside any container, to see who shares the GPU; or use another GPU";
        return;
    }
    evidence_number(finding, "holder_pid", holder->row.pid);
    const char *name =
        verdict_text(story->verdict, "%s (pid %d%s%s)", holder->row.name ? holder->row.name : "a process",
                     holder->row.pid, holder->row.user ? ", user " : "", or_empty(holder->row.user));
    verdict_say(story->verdict, &finding->details, "the largest of the others is %s", name);
    finding->fix =
        holder->row.in_job
            ? "give each process its own GPU, with `torch.cuda.set_device(local_rank)` or `CUDA_VISIBLE_DEVICES`, "
              "or run fewer of them on this one"
            : verdict_text(
                  story->verdict,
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

static void name_holders(const struct story *story) {
    const struct ledger_row *row = NULL;
    const char *text = NULL;
    for (int i = 0; i < HOLDERS_NAMED && (row = largest_below(story->books->ledger, row)); i++) {
        if (i && row->bytes < story->books->own / 50) break;
        text = verdict_text(story->verdict, "%s%s%s at %s", or_empty(text), text ? ", " : "",
                            bytes_text(row->bytes).text, line_text(story->verdict, row->where));
    }
    if (text) verdict_say(story->verdict, &story->finding->details, "most of it was made here: %s", text);
}

static const char *shrinking_fix(const struct story *story) {
    const struct model *model = story->failure->user.model;
    int stack = story->failure->event->stack;
    if (stack_is_loading_model(model, stack))
        return "the model and its optimiser state do not fit: use a 16-bit or quantised type, or shard or offload them";
    if (story->failure->pool == &POOLS[POOL_JAX])
        return "use a smaller batch, `jax.checkpoint` or bfloat16, or donate buffers that the step replaces";
    if (story->failure->pool)
        return "use a smaller batch with gradient accumulation, mixed precision or activation checkpointing; where no "
               "gradient is needed, `torch.no_grad()`";
    return "free what is no longer needed before this call, or work in smaller pieces";
}

static const char *raising_fix(const struct story *story, double needed) {
    double fraction = ceil(105 * needed / story->books->total) / 100;
    if (fraction > 0.95 * (story->books->own + story->books->free) / story->books->total) return shrinking_fix(story);
    bool is_jax = story->failure->pool == &POOLS[POOL_JAX];
    if (is_jax) evidence_number(story->finding, "jax_memory_fraction", fraction);
    return verdict_text(story->verdict, "raise %s to at least %.2f; or %s",
                        is_jax ? "`XLA_PYTHON_CLIENT_MEM_FRACTION`" : "the per-process memory fraction", fraction,
                        shrinking_fix(story));
}

static void tell_working_set(const struct story *story) {
    const struct diagnosis *diagnosis = story->diagnosis;
    const struct pool *pool = story->failure->pool;
    struct pool_books own = pool ? story->books->pools[pool - POOLS] : (struct pool_books){0};
    double live = diagnosis->is_capped ? own.in_use : story->books->own - pool_idle(&own);
    story->finding->summary = verdict_text(
        story->verdict, "%s failed: the %s in use leaves no room for it%s", story->request, bytes_text(live).text,
        pool && diagnosis->is_capped ? verdict_text(story->verdict, " under %s's limit", pool->title) : "");
    double over = diagnosis->shortfall;
    if (diagnosis->is_capped && pool == &POOLS[POOL_JAX])
        over = live + diagnosis->requested -
               fmax(series_last(user_series(story->failure->user, METRIC_JAX_LIMIT)), own.reserved);
    else if (diagnosis->is_capped)
        over = NAN;
    if (over > 1) {
        evidence_number(story->finding, "over_bytes", over);
        verdict_say(story->verdict, &story->finding->details,
                    "it is at least %s over, and more if the step had further to go", bytes_text(over).text);
    }
    name_holders(story);
    if (pool && !diagnosis->is_capped && pool_idle(&own) >= fmax(over, story->books->own / 50))
        verdict_say(story->verdict, &story->finding->notes,
                    "%s is idle in pieces that the pool cannot give back, which would just cover it",
                    bytes_text(pool_idle(&own)).text);
    story->finding->fix = diagnosis->is_capped ? raising_fix(story, live + diagnosis->requested) : shrinking_fix(story);
}

static void tell_unknown(const struct story *story) {
    story->finding->summary = verdict_text(story->verdict, "%s failed for lack of memory, %s", story->request,
                                           story->books->ledger ? "though the GPU had enough free just afterwards"
                                                                : "and the GPU's state is unknown");
    story->finding->fix = "check for a limit other than the GPU's size: `ulimit -v`, locked or host memory, an MPS or "
                          "container quota, or a process that held the memory for a moment";
}

static const struct {
    const char *name;
    void (*tell)(const struct story *story);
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

static void give_figures(const struct story *story) {
    double cached = 0, requested = story->diagnosis->requested;
    for (size_t i = 0; i < POOL_COUNT; i++)
        cached += pool_idle(&story->books->pools[i]) + story->books->pools[i].idle_elsewhere;
    evidence_number(story->finding, "requested_bytes", requested > 0 ? requested : NAN);
    evidence_number(story->finding, "free_bytes", story->books->free);
    evidence_number(story->finding, "cached_bytes", cached);
    evidence_number(story->finding, "total_bytes", story->books->total);
    evidence_number(story->finding, "other_process_bytes", story->books->neighbours + story->books->siblings);
    evidence_number(story->finding, "failures", story->failure->count);
    evidence_text(story->verdict, story->finding, "call", or_empty(story->failure->event->name));
    if (story->books->ledger)
        verdict_say(story->verdict, &story->finding->details, "at the failure, %s of %s was free%s",
                    bytes_text(story->books->free).text, bytes_text(story->books->total).text,
                    cached > 0 ? verdict_text(story->verdict, " and %s idle in pools", bytes_text(cached).text) : "");
}

static void relate_error(const struct story *story, const struct row_event *error, const char *when) {
    if (!error) return;
    struct location location = locate(story->inquiry, error->process, error->stack, error->device);
    location.label = verdict_text(story->verdict, "%s: %s returned CUDA error %lld", when, or_empty(error->name),
                                  (long long)error->code);
    *LIST_PUSH(&story->finding->related) = location;
}

struct finding *oom_describe(const struct inquiry *inquiry, const struct failure *failure,
                             const struct diagnosis *diagnosis) {
    struct verdict *verdict = inquiry->verdict;
    const struct row_event *event = failure->event;
    struct finding *finding = verdict_add(verdict, "gpu-oom", CAUSES[diagnosis->cause].name,
                                          failure->is_fatal ? SEVERITY_ERROR : SEVERITY_NOTE);
    struct story story = {inquiry, verdict, failure, diagnosis, &diagnosis->books, finding, or_empty(event->name)};
    if (event->bytes) story.request = verdict_text(verdict, "a request for %s", bytes_text(diagnosis->requested).text);
    finding->location = locate(inquiry, event->process, event->stack, event->device);
    finding->from = finding->to = event->time;
    finding->ledger = diagnosis->books.ledger;
    give_figures(&story);
    CAUSES[diagnosis->cause].tell(&story);
    relate_error(&story, failure->earlier_error, "earlier, and the program went on");
    relate_error(&story, failure->later_error, "the program went on without the memory");
    if (!failure->is_fatal) {
        verdict_say(verdict, &finding->details, "%s", finding->summary);
        finding->summary = "the program ran out of GPU memory and handled it";
        finding->fix = verdict_text(verdict, "none is needed for a search or a probe; otherwise, %s", finding->fix);
    }
    if (failure->count > 1)
        verdict_say(verdict, &finding->notes, "this was the last of %d recorded failures", failure->count);
    return finding;
}
