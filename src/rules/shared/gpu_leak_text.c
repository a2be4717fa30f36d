// What a leak on a GPU is called, how it is shown, and its fix.
#include <math.h>

#include "analysis/gpu/sites.h"
#include "analysis/stacks.h"
#include "base/units.h"
#include "knowledge/cuda.h"
#include "rules/shared/leak_text.h"

enum { MOST_PARTS_SHOWN = 6 };

static struct gpu_user user_of(const struct rule_context *context, const struct leak_part *part) {
    return (struct gpu_user){context->model, part->process, part->device};
}

static const struct gpu_handle *handle_of(const struct leak_part *part) {
    return part->site && !part->site->row.pool ? gpu_handle_of(part->site->row.library) : NULL;
}

// A buffer can use its pool's idle memory too, and cannot go past the pool's limit.
static struct forecast forecast_of(const struct rule_context *context, const struct leak *leak) {
    const struct leak_part *part = &leak->parts.items[0];
    struct gpu_user user = user_of(context, part);
    const struct pool *pool = part->site ? pool_named(part->site->row.pool) : part->pool;
    double time = part->growth.trend.to, room = device_free_at(user.model, user.device, time),
           rate = leak_bytes_per_second(leak);
    if (pool && pool->in_use_metric) {
        double in_use = series_at(user_series(user, pool->in_use_metric), time);
        room += or_zero(series_at(user_series(user, pool->reserved_metric), time) - in_use -
                        graph_pools_at(user, pool, time));
        room = fmin(room, pool_limit(user, pool) - in_use);
    }
    return (struct forecast){rate > 0 && !isnan(room) ? fmax(room, 0) / rate : NAN,
                             verdict_text(context->verdict, "memory on GPU %d runs out", user.device)};
}

static const char *part_name(struct verdict *verdict, const struct leak_part *part) {
    if (part->pool) return verdict_text(verdict, "blocks of %s's pool", part->pool->title);
    if (!part->site) return "GPU memory that no allocation accounts for";
    if (is_graph_pool(part->site)) return "blocks set aside for CUDA graphs";
    return text_is(gpu_part_cause(part), "tensor") && gpu_kind_of(part->site)->release
               ? "tensors"
               : gpu_kind_of(part->site)->plural;
}

static const char *summary_of(const struct rule_context *context, const struct leak *leak) {
    struct verdict *verdict = context->verdict;
    const struct leak_part *part = &leak->parts.items[0];
    const struct gpu_handle *handle = handle_of(part);
    if (part->pool) return verdict_text(verdict, "%s's memory pool keeps growing", part->pool->title);
    if (!part->site) return "the process's GPU memory keeps growing, with no allocation behind it";
    if (handle_cache_of(context->model, part->site)) return handle_cache_of(context->model, part->site)->summary;
    if (handle) return verdict_text(verdict, "%s are created again and again and never destroyed", handle->plural);
    if (is_graph_pool(part->site)) return "CUDA graphs are captured again and again, and each keeps memory of its own";
    if (part->is_resized) return "a buffer on the GPU is replaced by a larger one, step after step";
    if (text_is(gpu_part_cause(part), "tensor"))
        return verdict_text(verdict, "%s made here are kept alive, step after step", part_name(verdict, part));
    return verdict_text(verdict, "%s are made again and again and %s %s", part_name(verdict, part),
                        part->created > 1.1 * part->objects + 2 ? "not all are" : "never",
                        site_role(part->site) == ROLE_GPU_MEMORY ? "freed" : "destroyed");
}

static const char *fix_of(const struct rule_context *context, const struct leak *leak) {
    struct verdict *verdict = context->verdict;
    const struct leak_part *part = &leak->parts.items[0];
    const struct gpu_handle *handle = handle_of(part);
    if (part->pool)
        return verdict_text(verdict,
                            "watch %s: if it grows too, drop the references that keep old arrays alive; if not, the "
                            "pool is caching ever new sizes, so pad inputs to a few sizes or limit the pool",
                            part->pool->inspect);
    if (!part->site && !part->process->row.hooked) return "start the job with `gpuwhy run` to find the line";
    if (!part->site)
        return "look for what each step makes through an interface that gpuwhy does not see, such as Vulkan, OpenCL or "
               "a video codec, and release it";
    if (handle_cache_of(context->model, part->site)) return handle_cache_of(context->model, part->site)->fix;
    if (handle) return verdict_text(verdict, "create one and reuse it, or release each with %s", handle->release);
    const struct pool *pool = pool_named(part->site->row.pool);
    if (is_graph_pool(part->site)) return pool->graph_pools;
    if (part->is_resized) return "keep only the part that is still needed, or collect the pieces on the CPU";
    // The forward pass keeps its activations for as long as anything refers to its result's graph.
    if (pool && pool->kept_graph && !part->site->row.in_backward &&
        stack_is_in_forward_pass(context->model, part->stack))
        return pool->kept_graph;
    if (pool && pool->kept_buffers) return pool->kept_buffers;
    const struct frame *where = stack_where(model_stack(context->model, part->site->row.stack));
    if (where && where->is_python)
        return verdict_text(verdict, "make one and reuse it, or close or drop the object that owns it, so that %s runs",
                            gpu_kind_of(part->site)->release);
    return verdict_text(verdict, "make one and reuse it, or call %s when done with each, on every path",
                        gpu_kind_of(part->site)->release);
}

static const char *rate_of(struct verdict *verdict, const struct leak_part *part) {
    if (part->bytes_per_second > 0) return verdict_text(verdict, "%s/s", bytes_text(part->bytes_per_second).text);
    return verdict_text(verdict, "%.3g a second", part->objects_per_second);
}

static void give_figures(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct leak_part *part = &leak->parts.items[0];
    struct gpu_user user = user_of(context, part);
    double rate = leak_bytes_per_second(leak), seconds = part_seconds(part);
    double launches = launches_between(user, part->growth.trend.from, part->growth.trend.to);
    bool is_known = rate > 0 || nvml_sees(user);
    bool has_objects = part->objects_per_second > 0 && !part->pool && !part->is_resized;
    double per_object = is_known && has_objects ? part->bytes_per_second / part->objects_per_second : NAN;
    evidence_number(finding, "bytes_per_launch", is_known && launches > 0 ? rate * seconds / launches : NAN);
    evidence_number(finding, "bytes_per_object", per_object);
    static const char *const IN_BYTES[] = {"bytes_per_second", "bytes_per_step", "grown_bytes"};
    for (size_t i = 0; i < COUNT_OF(IN_BYTES) && !is_known; i++) evidence_number(finding, IN_BYTES[i], NAN);
    if (has_objects) {
        evidence_number(finding, "live_objects", part->objects);
        evidence_number(finding, "objects_per_second", part->objects_per_second);
        verdict_say(verdict, &finding->details, "%s %s made, %s still live%s", count_text(part->created).text,
                    part_name(verdict, part), count_text(part->objects).text,
                    per_object > 0 ? verdict_text(verdict, "; %s each", bytes_text(per_object).text) : "");
    }
    if (!(rate > 0))
        verdict_say(verdict, &finding->details, "%s for %s; %s", rate_of(verdict, part), seconds_text(seconds).text,
                    is_known ? "GPU memory does not measurably grow with them, but the driver's host memory does"
                             : "the GPU memory that they hold could not be measured");
}

static void list_other_parts(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    for (size_t i = 1; i < leak->parts.count && i < MOST_PARTS_SHOWN; i++) {
        const struct leak_part *part = &leak->parts.items[i];
        const char *label =
            verdict_text(verdict, "also piling up: %s, %s", part_name(verdict, part), rate_of(verdict, part));
        if (!part->site ||
            (leak->parts.items[0].site && stack_line_key(context->model, part->site->row.stack) ==
                                              stack_line_key(context->model, leak->parts.items[0].site->row.stack))) {
            verdict_say(verdict, &finding->details, "%s", label);
            continue;
        }
        struct location location = locate(context, part->process->row.id, part->site->row.stack, part->device);
        location.label = label;
        *LIST_PUSH(&finding->related) = location;
    }
    if (leak->parts.count > MOST_PARTS_SHOWN)
        verdict_say(verdict, &finding->details, "%zu more lines grow more slowly",
                    leak->parts.count - MOST_PARTS_SHOWN);
}

static void add_notes(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    const struct leak_part *part = &leak->parts.items[0];
    struct verdict *verdict = context->verdict;
    const struct frame *where = finding->location.where;
    if (part->pool)
        verdict_say(verdict, &finding->notes, "gpuwhy cannot see which line makes the arrays in %s's pool%s",
                    part->pool->title,
                    !where       ? ""
                    : part->site ? ": this is the one at which the pool grew most"
                                 : ": this is the loop");
    if (part->site && part->is_measured && !nvml_sees(user_of(context, part)))
        verdict_say(verdict, &finding->notes,
                    "the bytes are the whole device's growth, as NVML gives no figure for this process");
    if (part->site && !part->is_measured && site_role(part->site) == ROLE_GRAPHICS && part->bytes_per_second > 0)
        verdict_say(verdict, &finding->notes, "the bytes are estimated from the objects' sizes and formats");
    if (where && !where->is_python && !where->line)
        verdict_say(verdict, &finding->notes,
                    "%s has no debug information: build it with `-g` to get the file and line",
                    where->module ? path_name(where->module) : "the program");
}

// Streams and graphs take host memory too, often too little for a finding of its own.
static void give_host_growth(const struct rule_context *context, const struct leak_part *part,
                             struct finding *finding) {
    const struct model *model = context->model;
    struct line_total line = lines_by_growth(model, part->process, PRIVATE_KINDS, BY_BYTES, &part->growth.trend).first;
    if (line.site && line.amount * part_seconds(part) >= 4 * MIB &&
        stack_line_key(model, line.site->row.stack) == stack_line_key(model, part->stack))
        finding_add_host_growth(context->verdict, finding, line.amount);
}

static void describe(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct site *site = leak->parts.items[0].site;
    finding->traits |= TRAIT_GPU;
    for (size_t i = 0; i < leak->parts.count; i++)
        if (leak->parts.items[i].site && site_role(leak->parts.items[i].site) != ROLE_IN_POOL)
            finding->traits |= TRAIT_GPU_OBJECTS;
    finding->fix = fix_of(context, leak);
    if (site) evidence_text(verdict, finding, "kind", site_kind_name(site->row.kind));
    if (site && site->row.library) evidence_text(verdict, finding, "library", site->row.library);
    give_figures(context, leak, finding);
    list_other_parts(context, leak, finding);
    give_host_growth(context, &leak->parts.items[0], finding);
    add_notes(context, leak, finding);
}

const struct leak_words GPU_LEAK_WORDS = {"gpu-leak", "GPU leaks", gpu_part_cause, summary_of, forecast_of, describe};
