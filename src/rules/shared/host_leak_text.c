// What a leak on the host is called, how it is shown, and its fix.
#include <math.h>

#include "analysis/growth.h"
#include "analysis/host/leak.h"
#include "base/units.h"
#include "schema/names.h"
#include "schema/names_host.h"

static const struct {
    const char *name, *summary, *fix;
} CAUSES[] = {
    [LEAK_UNKNOWN] = {"unknown", "host memory keeps growing",
                      "start the job with `gpuwhy run`, dynamically linked and with its environment passed on, to have "
                      "its allocations sampled"},
    [LEAK_NATIVE_HEAP] =
        {"native-heap", "arrays or other heap blocks are allocated again and again and never freed",
         "free what this line allocates once it has been used, or drop the references that keep it "
         "(a list of arrays, a tensor with its graph, a figure left open); or allocate once and reuse it"},
    [LEAK_PYTHON_OBJECTS] = {"python-objects", "Python objects pile up",
                             "find the list, dict or cache that keeps what this line makes, and clear it or bound it "
                             "(`collections.deque(maxlen=N)`, `functools.lru_cache(maxsize=N)`)"},
    [LEAK_MAPPING] = {"mapping", "anonymous memory is mapped again and again and never unmapped",
                      "call `munmap` (in Python, `close()`) on what this line maps, or map once and reuse it"},
    [LEAK_THREADS] = {"mapping", "threads are started again and again and never end, and each keeps its stack",
                      "let each thread finish and join it, or use a pool of a fixed size"},
    [LEAK_PINNED] =
        {"pinned", "pinned host memory is allocated again and again and never freed",
         "release it with `cudaFreeHost` or `cudaHostUnregister`, or drop the references to pinned tensors; "
         "better, pin one staging buffer and reuse it"},
    [LEAK_SHARED_MEMORY] = {"shared-memory", "shared memory segments pile up",
                            "close and unlink each segment once it has been read; keep a copy (`.clone()`) of a "
                            "DataLoader's batch, not the batch, which lives in shared memory"},
    [LEAK_COPY_ON_WRITE] = {"copy-on-write",
                            "forked workers are each copying the memory that they shared with their parent",
                            "keep large data in NumPy arrays, tensors or one bytes buffer, not in lists or dicts of "
                            "objects: reading a Python object writes its reference count, which copies its page. Call "
                            "`gc.freeze()` before forking"},
    [LEAK_RETENTION] =
        {"allocator-retention",
         "memory keeps growing though the live heap does not: the allocator is "
         "holding on to freed blocks",
         "reuse buffers, and keep small long-lived allocations out of the loop that makes large ones; or "
         "set `MALLOC_MMAP_THRESHOLD_=65536` and `MALLOC_ARENA_MAX=2`, call `malloc_trim(0)` now and "
         "then, or preload jemalloc"},
    [LEAK_PROCESSES] =
        {"processes", "processes are started again and again and never end",
         "close and join each pool or child when its work is done, or start the workers once and reuse them"},
    [LEAK_DESCRIPTORS] = {"descriptors", "file descriptors are opened again and again and never closed",
                          "close what this line opens (in Python, use `with`), or open it once and reuse it"},
};

const char *leak_cause_name(enum leak_cause cause) {
    return CAUSES[cause].name;
}

const char *leak_summary(const struct rule_context *context, const struct leak *leak) {
    if (leak->processes == 1 || leak->cause == LEAK_COPY_ON_WRITE) return CAUSES[leak->cause].summary;
    return verdict_text(context->verdict, "%s, in %d processes", CAUSES[leak->cause].summary, leak->processes);
}

static struct location place_of(const struct rule_context *context, const struct leak *leak, struct holder holder) {
    return locate(context, leak->process->row.id, holder.site ? holder.site->row.stack : 0, NO_DEVICE);
}

// Nothing allocates when a page is copied, but what was inherited was allocated somewhere.
static void describe_copying(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    verdict_say(verdict, &finding->details, "resident size stays flat meanwhile, so `top` does not show it");
    const struct process *parent = model_process(context->model, leak->process->row.parent);
    if (!parent) return;
    double forked = leak->process->row.started;
    double inherited = series_at(host_series(context->model, leak->process, METRIC_HOST_ANONYMOUS), leak->trend.from);
    evidence_number(finding, "inherited_bytes", inherited);
    verdict_say(verdict, &finding->details, "each can copy up to the %s that it inherited", bytes_text(inherited).text);
    struct holder data = holders_by_size(context->model, parent, PRIVATE_KINDS, forked, forked + 0.5).first;
    if (data.amount < inherited / 16) return;
    finding->location = locate(context, parent->row.id, data.site->row.stack, NO_DEVICE);
    verdict_say(verdict, &finding->notes, "the line shown made the largest part of what the workers inherited");
}

static void describe_holders(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct holders *holders = &leak->holders;
    if (leak->cause == LEAK_RETENTION) {
        verdict_say(verdict, &finding->details, "live blocks account for %.0f%% of the growth",
                    100 * fmax(holders->total, 0) / leak->trend.slope);
        if (holders->first.site)
            verdict_say(verdict, &finding->notes, "the line shown keeps blocks that may pin the freed ones in place");
        verdict_say(verdict, &finding->notes,
                    "memory that a library takes from the kernel past the C library looks the same");
        return;
    }
    if (!holders->first.site) return;
    double share = fmin(holders->first.amount / fmax(holders->total, holders->first.amount), 1);
    evidence_number(finding, "share_of_growth", share);
    if (share < 0.9) verdict_say(verdict, &finding->details, "this line makes about %.0f%% of it", 100 * share);
    if (holders->second.amount < holders->first.amount / 5) return;
    struct location *second = LIST_PUSH(&finding->related);
    *second = place_of(context, leak, holders->second);
    second->label = "also grows";
}

static void describe_count(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    const struct trend *trend = &leak->trend;
    bool counts_processes = leak->cause == LEAK_PROCESSES;
    evidence_number(finding, counts_processes ? "processes_per_second" : "descriptors_per_second", trend->slope);
    verdict_say(context->verdict, &finding->details, "%s more %s in %s, %s in all",
                count_text(round(trend->growth)).text, counts_processes ? "processes" : "open descriptors",
                seconds_text(trend->to - trend->from).text, count_text(series_at(leak->series, trend->to)).text);
}

static void set_fit(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    growth_set_fit(context->verdict, finding, leak->series, &leak->trend);
    if (leak->series || !leak->holders.first.site) return;
    const struct series *largest = leak->holders.first.site->bytes;
    struct trend own = trend_fit(largest, (struct trend_window){leak->trend.from, leak->trend.to, true, true});
    if (own.shape == TREND_GROWING) growth_set_fit(context->verdict, finding, largest, &own);
}

// A verdict on several recordings lists the ranks that a finding concerns.
static void relate_ranks(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    int stack = leak->holders.first.site ? leak->holders.first.site->row.stack : 0;
    for (int i = 0; i < leak->processes - 1 && i < MOST_NAMED; i++) {
        if (!model_fact(context->model, leak->others[i]->row.id, FACT_RANK)) continue;
        struct location *other = LIST_PUSH(&finding->related);
        *other = locate(context, leak->others[i]->row.id, stack, NO_DEVICE);
        other->label = "the same in";
    }
}

void leak_present(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct trend *trend = &leak->trend;
    finding->location = place_of(context, leak, leak->holders.first);
    finding->fix = CAUSES[leak->cause].fix;
    set_fit(context, leak, finding);
    relate_ranks(context, leak, finding);
    evidence_number(finding, "bytes_per_second", leak->bytes_per_second);
    evidence_number(finding, "bytes_per_second_error", leak->bytes_per_second_error);
    evidence_number(finding, "grown_bytes", leak->bytes);
    evidence_number(finding, "processes", leak->processes);
    if (leak->cause == LEAK_PROCESSES || leak->cause == LEAK_DESCRIPTORS) describe_count(context, leak, finding);
    if (leak->bytes > 0)
        verdict_say(verdict, &finding->details, "grew by %s in %s, %s/s%s", bytes_text(leak->bytes).text,
                    seconds_text(trend->to - trend->from).text, bytes_text(leak->bytes_per_second).text,
                    leak->processes > 1 ? verdict_text(verdict, " over %d processes", leak->processes) : "");
    if (leak->cause == LEAK_COPY_ON_WRITE)
        describe_copying(context, leak, finding);
    else
        describe_holders(context, leak, finding);
    double threads = floor_rate(host_series(context->model, leak->process, METRIC_THREADS), trend->from, trend->to) *
                     (trend->to - trend->from);
    if (threads >= 8) verdict_say(verdict, &finding->details, "it gained %s threads", count_text(round(threads)).text);
}
