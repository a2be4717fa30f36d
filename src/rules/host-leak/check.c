// host-leak: decides which growth on the host matters, and says how long it can go on.
#include <math.h>
#include <stdlib.h>

#include "analysis/growth.h"
#include "analysis/host/leak.h"
#include "base/strings.h"
#include "base/units.h"
#include "schema/names.h"
#include "schema/names_host.h"

static const double LEAST_SECONDS = 3;
// Less is enough when sampled lines plainly account for it, over a longer time.
static const double LEAST_BYTES = 48 * MIB, LEAST_BYTES_OF_KNOWN_LINES = 28 * MIB, LEAST_BYTES_OF_ONE_LINE = 16 * MIB;
static const double LEAST_PLAIN_SECONDS = 5;
static const double LEAST_COPIED_BYTES = 96 * MIB;
// Growth is too slow to matter if there is room for this long, and for several more runs as long as this one.
static const double HORIZON_SECONDS = 30 * 86400, HORIZON_RUNS = 4;
static const double WORTH_A_NOTE_BYTES = 32 * MIB;

struct forecast {
    double seconds;
    const char *what; // that will be reached
};

static struct forecast forecast_of(const struct rule_context *context, const struct leak *leak) {
    const struct model *model = context->model;
    double at = leak->trend.to;
    if (leak->cause == LEAK_DESCRIPTORS) {
        double limit = model_fact_number(model, leak->process->row.id, FACT_DESCRIPTOR_LIMIT);
        return (struct forecast){seconds_to_full(limit - series_at(leak->series, at), leak->trend.slope),
                                 verdict_text(context->verdict, "its limit of %s descriptors", count_text(limit).text)};
    }
    double limit = model_fact_number(model, 0, FACT_HOST_LIMIT), ray = model_fact_number(model, 0, FACT_RAY_LIMIT);
    const char *whose =
        text_is(model_fact(model, 0, FACT_HOST_LIMIT_KIND), "cgroup") ? "the cgroup's" : "the machine's";
    if (ray < limit) limit = ray, whose = "Ray's limit of";
    double room = limit - series_at(host_series(model, NULL, METRIC_HOST_USED), at);

    const struct series *shm = host_series(model, NULL, METRIC_SHM_USED);
    double shm_size = model_fact_number(model, 0, FACT_SHM_SIZE);
    bool fills_shm = leak->cause == LEAK_SHARED_MEMORY && floor_rate(shm, leak->trend.from, at) > leak->trend.slope / 4;
    if (fills_shm && shm_size - series_at(shm, at) < room)
        limit = shm_size, room = shm_size - series_at(shm, at), whose = "/dev/shm's";
    return (struct forecast){seconds_to_full(room, leak->bytes_per_second),
                             verdict_text(context->verdict, "%s %s", whose, bytes_text(limit).text)};
}

static bool is_large(const struct leak *leak) {
    if (leak->cause == LEAK_PROCESSES || leak->cause == LEAK_DESCRIPTORS) return true;
    if (leak->cause == LEAK_THREADS) return leak->bytes >= LEAST_BYTES_OF_ONE_LINE;
    if (leak->cause == LEAK_COPY_ON_WRITE) return leak->bytes >= LEAST_COPIED_BYTES;
    bool is_plain = leak->cause != LEAK_RETENTION && leak->trend.to - leak->trend.from >= LEAST_PLAIN_SECONDS;
    if (is_plain && leak->holders.first.amount >= 0.6 * leak->trend.slope)
        return leak->bytes >= LEAST_BYTES_OF_ONE_LINE;
    if (is_plain && leak->holders.total >= 0.6 * leak->trend.slope) return leak->bytes >= LEAST_BYTES_OF_KNOWN_LINES;
    return leak->bytes >= LEAST_BYTES;
}

static bool is_in_gpu_library(const struct site *site) {
    const char *library = site->row.library;
    return text_starts(library, "libcu") || text_starts(library, "libnv") || text_has(library, "nvidia");
}

// A stream, a texture or a tensor's graph holds host memory too, and a context also holds shared memory and
// descriptors. All of it goes when the GPU leak is fixed.
static struct finding *gpu_leak_behind(const struct rule_context *context, const struct leak *leak) {
    if (leak->cause == LEAK_PROCESSES || leak->cause == LEAK_COPY_ON_WRITE) return NULL;
    const struct site *site = leak->cause == LEAK_RETENTION ? NULL : leak->holders.first.site;
    const struct frame *own = site ? stack_where(model_stack(context->model, site->row.stack)) : NULL;
    for (size_t i = 0; i < context->verdict->findings.count; i++) {
        struct finding *finding = context->verdict->findings.items[i];
        bool leaks =
            text_is(finding->id, "gpu-leak") || (text_is(finding->id, "gpu-oom") && text_is(finding->cause, "leak"));
        if (!leaks || finding->severity == SEVERITY_NOTE) continue;
        if (frames_share_line(finding->location.where, own)) return finding;
        if (leak->cause == LEAK_PINNED) continue; // always the driver's, but the job asked for it
        if (!own || !own->is_user || is_in_gpu_library(site)) return finding;
        bool in_framework = text_starts(site->row.library, "libtorch") || text_starts(site->row.library, "libc10");
        if (in_framework && leak->cause == LEAK_NATIVE_HEAP &&
            leak->bytes_per_second < finding_number(finding, "bytes_per_second"))
            return finding;
    }
    return NULL;
}

static void report_leak(const struct rule_context *context, const struct leak *leak) {
    struct verdict *verdict = context->verdict;
    struct forecast forecast = forecast_of(context, leak);
    if (!is_large(leak) || !growth_has_lasted(context, &leak->trend, forecast.seconds)) return;
    struct finding *gpu_leak = gpu_leak_behind(context, leak);
    if (gpu_leak) {
        if (!(leak->bytes > 0) || !isnan(finding_number(gpu_leak, "host_bytes_per_second"))) return;
        evidence_number(gpu_leak, "host_bytes_per_second", leak->bytes_per_second);
        verdict_say(verdict, &gpu_leak->details, "host memory grows with it, by %s/s",
                    bytes_text(leak->bytes_per_second).text);
        return;
    }
    bool is_slow = leak->cause != LEAK_PROCESSES &&
                   forecast.seconds > fmax(HORIZON_SECONDS, HORIZON_RUNS * context->model->duration);
    struct finding *finding =
        verdict_add(verdict, "host-leak", leak_cause_name(leak->cause), is_slow ? SEVERITY_NOTE : SEVERITY_WARNING);
    finding->summary = leak_summary(context, leak);
    leak_present(context, leak, finding);
    evidence_number(finding, "seconds_to_full", forecast.seconds);
    double copies_end = finding_number(finding, "inherited_bytes") / leak->trend.slope;
    if (forecast.seconds > copies_end)
        verdict_say(verdict, &finding->details, "that fits in %s, but would not with enough workers", forecast.what);
    else if (forecast.seconds < 1)
        verdict_say(verdict, &finding->details, "it has reached %s", forecast.what);
    else if (!isnan(forecast.seconds))
        verdict_say(verdict, &finding->details, "if this continues, it reaches %s in about %s", forecast.what,
                    seconds_text(forecast.seconds).text);
}

static void note_survivors(const struct rule_context *context) {
    const struct model *model = context->model;
    if (!model_fact(model, 0, FACT_FINISHED) || text_is(model_fact(model, 0, FACT_MODE), "attach")) return;
    const struct process *largest = NULL;
    double most = 0, total = 0;
    int count = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = model->processes.items[i];
        double bytes = series_last(host_series(model, process, METRIC_HOST_FOOTPRINT));
        if (!process->row.in_job || !isnan(process->row.ended) || !(bytes > 0)) continue;
        count++;
        total += bytes;
        if (bytes > most) most = bytes, largest = process;
    }
    if (!largest || total < WORTH_A_NOTE_BYTES) return;
    struct finding *finding = verdict_add(context->verdict, "host-leak", "processes", SEVERITY_NOTE);
    finding->summary = verdict_text(context->verdict, "%d %s still running when the job ended, with %s of memory",
                                    count, count == 1 ? "process was" : "processes were", bytes_text(total).text);
    finding->fix = "join or terminate child processes before the job exits, unless they are meant to stay";
    finding->location = locate(context, largest->row.id, 0, NO_DEVICE);
    evidence_number(finding, "processes", count);
    evidence_number(finding, "held_bytes", total);
}

void check_host_leak(const struct rule_context *context) {
    struct verdict *verdict = context->verdict;
    note_survivors(context);
    struct trend_window run = growth_window(context, NULL);
    if (run.to - run.from < LEAST_SECONDS + 1)
        verdict_not_checked(verdict, "host memory leaks", "%s is too short to tell growth from start-up",
                            seconds_text(fmax(run.to - run.from, 0)).text);
    else if (host_series(context->model, NULL, METRIC_HOST_JOB))
        verdict_say(verdict, &verdict->checked, "host memory");

    struct leak_search search = {context, .until = NAN, .least_seconds = LEAST_SECONDS};
    leaks_find(&search);
    for (size_t i = 0; i < search.leaks.count; i++) report_leak(context, &search.leaks.items[i]);
    free(search.leaks.items);
}
