// What a leak on the host is called, how it is shown, and its fix.
#include <math.h>

#include "base/units.h"
#include "knowledge/cuda.h"
#include "rules/shared/leak_text.h"
#include "schema/names.h"
#include "schema/names_host.h"

enum { MOST_RANKS_NAMED = 15 };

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
    [LEAK_IN_REGION] =
        {"native-heap", "memory keeps growing inside an allocator of the program's own",
         "drop the references that keep what this line makes (a list of tables or arrays, a cache), or bound them"},
    [LEAK_PROCESSES] =
        {"processes", "processes are started again and again and never end",
         "close and join each pool or child when its work is done, or start the workers once and reuse them"},
    [LEAK_DESCRIPTORS] = {"descriptors", "file descriptors are opened again and again and never closed",
                          "close what this line opens (in Python, use `with`), or open it once and reuse it"},
};

static const char *cause_of(const struct leak_part *part) {
    return CAUSES[part->cause].name;
}

static const char *summary_of(const struct rule_context *context, const struct leak *leak) {
    enum leak_cause cause = leak->parts.items[0].cause;
    if (leak->parts.count == 1 || cause == LEAK_COPY_ON_WRITE) return CAUSES[cause].summary;
    return verdict_text(context->verdict, "%s, in %zu processes", CAUSES[cause].summary, leak->parts.count);
}

static struct forecast forecast_of(const struct rule_context *context, const struct leak *leak) {
    const struct model *model = context->model;
    const struct leak_part *part = &leak->parts.items[0];
    const struct trend *trend = &part->growth.trend;
    if (part->cause == LEAK_DESCRIPTORS) {
        double limit = model_fact_number(model, part->process->row.id, FACT_DESCRIPTOR_LIMIT);
        return (struct forecast){
            (limit - series_at(part->series, trend->to)) / trend->slope,
            verdict_text(context->verdict, "it reaches its limit of %s descriptors", count_text(limit).text)};
    }
    double limit = model_fact_number(model, 0, FACT_HOST_LIMIT), ray = model_fact_number(model, 0, FACT_RAY_LIMIT);
    const char *whose =
        text_is(model_fact(model, 0, FACT_HOST_LIMIT_KIND), "cgroup") ? "the cgroup's" : "the machine's";
    if (ray < limit) limit = ray, whose = "Ray's limit of";
    double room = limit - series_at(host_series(model, NULL, METRIC_HOST_USED), trend->to),
           rate = leak_bytes_per_second(leak);
    const struct series *shm = host_series(model, NULL, METRIC_SHM_USED);
    double shm_size = model_fact_number(model, 0, FACT_SHM_SIZE), shm_room = shm_size - series_at(shm, trend->to);
    if (part->cause == LEAK_SHARED_MEMORY && trend_rate_of(trend, shm) > trend->slope / 4 && shm_room < room)
        limit = shm_size, room = shm_room, whose = "/dev/shm's";
    double inherited = series_at(host_series(model, part->process, METRIC_HOST_ANONYMOUS), trend->from);
    bool fits = part->cause == LEAK_COPY_ON_WRITE && inherited * (double)leak->parts.count < room;
    return (struct forecast){rate > 0 && !isnan(room) ? fmax(room, 0) / rate : NAN,
                             fits ? NULL
                                  : verdict_text(context->verdict, "it reaches %s %s", whose, bytes_text(limit).text)};
}

// Nothing allocates when a page is copied, but what was inherited was allocated somewhere.
static void describe_copying(const struct rule_context *context, const struct leak_part *part,
                             struct finding *finding) {
    struct verdict *verdict = context->verdict;
    verdict_say(verdict, &finding->details, "resident size stays flat meanwhile, so `top` does not show it");
    const struct process *parent = model_process(context->model, part->process->row.parent);
    if (!parent) return;
    double forked = part->process->row.started;
    double inherited =
        series_at(host_series(context->model, part->process, METRIC_HOST_ANONYMOUS), part->growth.trend.from);
    evidence_number(finding, "inherited_bytes", inherited);
    verdict_say(verdict, &finding->details, "each can copy up to the %s that it inherited", bytes_text(inherited).text);
    struct line_total data = lines_by_size(context->model, parent, PRIVATE_KINDS, forked, forked + 0.5).first;
    if (data.amount < inherited / 16 || !data.site) return;
    finding->location = locate(context, parent->row.id, data.site->row.stack, NO_DEVICE);
    verdict_say(verdict, &finding->notes, "the line shown made the largest part of what the workers inherited");
}

static void describe_lines(const struct rule_context *context, const struct leak_part *part, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct top_lines *lines = &part->lines;
    if (part->cause == LEAK_IN_REGION) {
        verdict_say(verdict, &finding->notes,
                    "the allocator maps a large region once, as mimalloc does, so its blocks cannot be seen%s",
                    part->stack ? ": the line shown is the one that writes to most of the new pages" : "");
        if (!part->stack)
            finding->fix =
                "find the list, dict or cache that keeps tables, arrays or other objects from every step, and bound it";
    }
    if (part->cause == LEAK_RETENTION) {
        verdict_say(verdict, &finding->details, "live blocks account for %.0f%% of the growth",
                    100 * fmax(lines->total, 0) / part->bytes_per_second);
        if (lines->first.site)
            verdict_say(verdict, &finding->notes, "the line shown keeps blocks that may pin the freed ones in place");
        verdict_say(verdict, &finding->notes,
                    "memory that a library takes from the kernel past the C library looks the same");
        return;
    }
    if (!lines->first.site) return;
    double share = fmin(lines->first.amount / fmax(lines->total, lines->first.amount), 1);
    evidence_number(finding, "share_of_growth", share);
    if (share < 0.9) verdict_say(verdict, &finding->details, "this line makes about %.0f%% of it", 100 * share);
    if (lines->second.amount < lines->first.amount / 5) return;
    struct location *second = LIST_PUSH(&finding->related);
    *second = locate(context, part->process->row.id, lines->second.site->row.stack, NO_DEVICE);
    second->label = "also grows";
}

static void describe_count(struct verdict *verdict, const struct leak_part *part, struct finding *finding) {
    const struct trend *trend = &part->growth.trend;
    bool counts_processes = part->cause == LEAK_PROCESSES;
    evidence_number(finding, counts_processes ? "processes_per_second" : "descriptors_per_second", trend->slope);
    verdict_say(verdict, &finding->details, "%s more %s in %s, %s in all", count_text(round(trend->growth)).text,
                counts_processes ? "processes" : "open descriptors", seconds_text(trend_seconds(trend)).text,
                count_text(series_at(part->series, trend->to)).text);
}

// Whether a leak on the GPU could be what holds this memory. Pinned memory is the driver's, but the job asked for it.
static unsigned traits_of(const struct leak_part *part, const struct frame *where) {
    if (part->cause == LEAK_PROCESSES || part->cause == LEAK_COPY_ON_WRITE || part->cause == LEAK_PINNED) return 0;
    const char *library = part->site ? part->site->row.library : NULL;
    if (part->cause == LEAK_RETENTION || !where || !where->is_user || is_gpu_vendor_library(library))
        return TRAIT_IN_DRIVER;
    return part->cause == LEAK_NATIVE_HEAP && framework_of_library(library) ? TRAIT_IN_FRAMEWORK : 0;
}

static void describe(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    const struct leak_part *part = &leak->parts.items[0];
    finding->traits |= TRAIT_HOST | traits_of(part, finding->location.where);
    if (part->cause == LEAK_DESCRIPTORS || part->cause == LEAK_SHARED_MEMORY) finding->traits |= TRAIT_DESCRIPTORS;
    finding->fix = CAUSES[part->cause].fix;
    evidence_number(finding, "processes", (double)leak->parts.count);
    // A verdict on several recordings lists the ranks that a finding concerns.
    for (size_t i = 1; i < leak->parts.count && i <= MOST_RANKS_NAMED; i++) {
        int process = leak->parts.items[i].process->row.id;
        if (!model_fact(context->model, process, FACT_RANK)) continue;
        struct location *other = LIST_PUSH(&finding->related);
        *other = locate(context, process, part->stack, NO_DEVICE);
        other->label = "the same in";
    }
    if (part->objects_per_second > 0) describe_count(context->verdict, part, finding);
    if (part->cause == LEAK_COPY_ON_WRITE)
        describe_copying(context, part, finding);
    else
        describe_lines(context, part, finding);
    double threads = host_part_rate(context->model, part, METRIC_THREADS) * part_seconds(part);
    if (threads >= 8)
        verdict_say(context->verdict, &finding->details, "it gained %s threads", count_text(round(threads)).text);
}

const struct leak_words HOST_LEAK_WORDS = {"host-leak", "host memory leaks", cause_of,
                                           summary_of,  forecast_of,         describe};
