#include "rules/shared/gpu_leak_text.h"

#include <math.h>

#include "analysis/growth.h"
#include "base/strings.h"
#include "base/units.h"
#include "schema/names_jax.h"
#include "schema/names_nvml.h"

enum { MAX_PILES_SHOWN = 6 };

// Libraries whose handles own GPU memory.
static const struct handle {
    const char *library, *plural, *release;
} HANDLES[] = {
    {"libcublasLt", "cuBLAS handles", "`cublasDestroy` or `cublasLtDestroy`"},
    {"libcublas", "cuBLAS handles", "`cublasDestroy`"},
    {"libcufft", "cuFFT plans", "`cufftDestroy`"},
    {"libcudnn", "cuDNN handles", "`cudnnDestroy`"},
    {"libcusolver", "cuSOLVER handles", "`cusolverDnDestroy` or its like"},
    {"libcusparse", "cuSPARSE handles", "`cusparseDestroy`"},
    {"libcurand", "cuRAND generators", "`curandDestroyGenerator`"},
    {"libnccl", "NCCL communicators", "`ncclCommDestroy`"},
    {"libnvinfer", "TensorRT engines or contexts", "`delete`"},
    {"libnvjpeg", "nvJPEG handles", "`nvjpegDestroy`"},
};

static const struct handle *handle_of(const struct pile *pile) {
    for (size_t i = 0; pile->site && !pile->site->row.pool && i < COUNT_OF(HANDLES); i++)
        if (text_starts(pile->site->row.library, HANDLES[i].library)) return &HANDLES[i];
    return NULL;
}

double leak_bytes_per_second(const struct leak *leak) {
    double rate = 0;
    for (size_t i = 0; i < leak->piles.count; i++) rate += leak->piles.items[i].bytes_per_second;
    return rate;
}

double leak_grown_bytes(const struct leak *leak) {
    double bytes = 0;
    for (size_t i = 0; i < leak->piles.count; i++)
        bytes += leak->piles.items[i].bytes_per_second * pile_seconds(&leak->piles.items[i]);
    return bytes;
}

// A buffer can use its pool's idle memory too, and cannot go past JAX's limit.
static double room_left(const struct leak *leak) {
    const struct pile *pile = &leak->piles.items[0];
    const struct pool *pool = pile->site ? pool_named(pile->site->row.pool) : pile->pool;
    double time = pile->trend.to, free_bytes = device_free_at(leak->user.model, leak->user.device, time);
    if (!pool || !pool->in_use_metric) return free_bytes;
    double in_use = series_at(user_series(leak->user, pool->in_use_metric), time);
    double room = free_bytes + or_zero(series_at(user_series(leak->user, pool->reserved_metric), time) - in_use);
    if (pool != &JAX.pool) return room;
    return fmin(room, series_at(user_series(leak->user, METRIC_JAX_LIMIT), time) - in_use);
}

double leak_seconds_to_full(const struct leak *leak) {
    return seconds_to_full(room_left(leak), leak_bytes_per_second(leak));
}

bool leak_is_plan_cache(const struct leak *leak) {
    const struct site *site = leak->piles.items[0].site;
    return site && text_starts(site->row.library, "libcufft") &&
           stack_has_module(leak->user.model, site->row.stack, "libtorch");
}

static const char *pile_name(struct verdict *verdict, const struct pile *pile) {
    if (pile->pool) return verdict_text(verdict, "blocks of %s's pool", pile->pool->title);
    if (!pile->site) return "GPU memory that no allocation accounts for";
    return text_is(pile_cause(pile), "tensor") && gpu_kind_of(pile->site)->release ? "tensors"
                                                                                   : gpu_kind_of(pile->site)->plural;
}

// The forward pass keeps its activations for as long as anything refers to its result's graph.
static bool is_retained_graph(const struct leak *leak) {
    const struct pile *pile = &leak->piles.items[0];
    return pile->site && pile->site->row.kind == SITE_TENSOR && !pile->site->row.in_backward &&
           stack_is_in_forward_pass(leak->user.model, pile->site->row.stack);
}

static const char *summary_of(struct verdict *verdict, const struct leak *leak) {
    const struct pile *pile = &leak->piles.items[0];
    const struct handle *handle = handle_of(pile);
    if (pile->pool) return verdict_text(verdict, "%s's memory pool keeps growing", pile->pool->title);
    if (!pile->site) return "the process's GPU memory keeps growing, with no allocation behind it";
    if (leak_is_plan_cache(leak)) return "PyTorch's cache of cuFFT plans grows with each new shape";
    if (handle) return verdict_text(verdict, "%s are created again and again and never destroyed", handle->plural);
    if (pile->is_resized) return "a buffer on the GPU is replaced by a larger one, step after step";
    if (text_is(pile_cause(pile), "tensor"))
        return verdict_text(verdict, "%s made here are kept alive, step after step", pile_name(verdict, pile));
    return verdict_text(verdict, "%s are made again and again and %s %s", pile_name(verdict, pile),
                        pile->created > 1.1 * pile->objects + 2 ? "not all are" : "never",
                        site_role(pile->site) == ROLE_GPU_MEMORY ? "freed" : "destroyed");
}

static const char *fix_of(struct verdict *verdict, const struct leak *leak) {
    const struct pile *pile = &leak->piles.items[0];
    const struct handle *handle = handle_of(pile);
    if (pile->pool)
        return verdict_text(verdict,
                            "watch %s: if it grows too, drop the references that keep old arrays alive; if not, the "
                            "pool is caching ever new sizes, so pad inputs to a few sizes or limit the pool",
                            pile->pool->inspect);
    if (!pile->site && !leak->user.process->row.hooked) return "start the job with `gpuwhy run` to find the line";
    if (!pile->site)
        return "look for what each step makes through an interface that gpuwhy does not see, such as Vulkan, OpenCL or "
               "a video codec, and release it";
    if (leak_is_plan_cache(leak))
        return "lower `torch.backends.cuda.cufft_plan_cache.max_size`, or pad inputs to a few shapes";
    if (handle) return verdict_text(verdict, "create one and reuse it, or release each with %s", handle->release);
    if (pile->is_resized) return "keep only the part that is still needed, or collect the pieces on the CPU";
    if (pile->site->row.kind == SITE_JAX_BUFFER)
        return "find the list, dict or closure that keeps these arrays; store `jax.device_get(x)` there, or bound it";
    if (is_retained_graph(leak))
        return "something keeps each step's output or its autograd graph: accumulate `loss.item()` rather than `loss`, "
               "store `x.detach().cpu()` rather than `x`, and evaluate under `torch.no_grad()`";
    if (text_is(pile_cause(pile), "tensor"))
        return "find the list, dict or graph that keeps these tensors; store `x.item()` or `x.detach().cpu()` there, "
               "or "
               "bound it";
    const struct frame *where = stack_where(model_stack(leak->user.model, pile->site->row.stack));
    if (where && where->is_python)
        return verdict_text(verdict, "make one and reuse it, or close or drop the object that owns it, so that %s runs",
                            gpu_kind_of(pile->site)->release);
    return verdict_text(verdict, "make one and reuse it, or call %s when done with each, on every path",
                        gpu_kind_of(pile->site)->release);
}

static const char *rate_of(struct verdict *verdict, const struct pile *pile) {
    if (pile->bytes_per_second > 0) return verdict_text(verdict, "%s/s", bytes_text(pile->bytes_per_second).text);
    return verdict_text(verdict, "%.3g a second", pile->objects_per_second);
}

static void give_figures(struct verdict *verdict, const struct leak *leak, struct finding *finding) {
    const struct pile *pile = &leak->piles.items[0];
    double rate = leak_bytes_per_second(leak), seconds = pile_seconds(pile), left = leak_seconds_to_full(leak);
    double launches = launches_between(leak->user, pile->trend.from, pile->trend.to);
    bool is_known = rate > 0 || nvml_sees(leak->user);
    bool has_objects = pile->objects_per_second > 0 && !pile->pool && !pile->is_resized;
    double per_launch = is_known && launches > 0 ? rate * seconds / launches : NAN;
    double per_object = is_known && has_objects ? pile->bytes_per_second / pile->objects_per_second : NAN;
    evidence_number(finding, "bytes_per_second", is_known ? rate : NAN);
    evidence_number(finding, "bytes_per_second_error",
                    rate > 0 ? rate * pile->trend.slope_error / pile->trend.slope : NAN);
    evidence_number(finding, "bytes_per_launch", per_launch);
    evidence_number(finding, "bytes_per_object", per_object);
    evidence_number(finding, "seconds_to_full", left);
    evidence_number(finding, "grown_bytes", is_known ? rate * seconds : NAN);
    evidence_number(finding, "seconds", seconds);
    if (has_objects) {
        evidence_number(finding, "live_objects", pile->objects);
        evidence_number(finding, "objects_per_second", pile->objects_per_second);
        verdict_say(verdict, &finding->details, "%s %s made, %s still live%s", count_text(pile->created).text,
                    pile_name(verdict, pile), count_text(pile->objects).text,
                    per_object > 0 ? verdict_text(verdict, "; %s each", bytes_text(per_object).text) : "");
    }
    if (rate > 0)
        verdict_say(verdict, &finding->details, "%s more in %s: %s/s%s", bytes_text(rate * seconds).text,
                    seconds_text(seconds).text, bytes_text(rate).text,
                    per_launch >= 1 ? verdict_text(verdict, ", %s per launch", bytes_text(per_launch).text) : "");
    else
        verdict_say(verdict, &finding->details, "%s for %s; %s", rate_of(verdict, pile), seconds_text(seconds).text,
                    is_known ? "GPU memory does not measurably grow with them, but the driver's host memory does"
                             : "the GPU memory that they hold could not be measured");
}

static void list_other_piles(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    for (size_t i = 1; i < leak->piles.count && i < MAX_PILES_SHOWN; i++) {
        const struct pile *pile = &leak->piles.items[i];
        const char *label =
            verdict_text(verdict, "also piling up: %s, %s", pile_name(verdict, pile), rate_of(verdict, pile));
        if (!pile->site ||
            (leak->piles.items[0].site && stack_line_key(context->model, pile->site->row.stack) ==
                                              stack_line_key(context->model, leak->piles.items[0].site->row.stack))) {
            verdict_say(verdict, &finding->details, "%s", label);
            continue;
        }
        struct location location =
            locate(context, leak->user.process->row.id, pile->site->row.stack, leak->user.device);
        location.label = label;
        *LIST_PUSH(&finding->related) = location;
    }
    if (leak->piles.count > MAX_PILES_SHOWN)
        verdict_say(verdict, &finding->details, "%zu more lines grow more slowly", leak->piles.count - MAX_PILES_SHOWN);
}

static void add_notes(struct verdict *verdict, const struct leak *leak, struct finding *finding) {
    const struct pile *pile = &leak->piles.items[0];
    const struct frame *where = finding->location.where;
    if (pile->pool)
        verdict_say(verdict, &finding->notes, "gpuwhy sees only the growth of %s's pool, not the arrays in it%s",
                    pile->pool->title, where ? ": this is the line at which it grew most" : "");
    if (pile->site && pile->is_measured && !nvml_sees(leak->user))
        verdict_say(verdict, &finding->notes,
                    "the bytes are the whole device's growth, as NVML gives no figure for this process");
    if (pile->site && !pile->is_measured && site_role(pile->site) == ROLE_GRAPHICS && pile->bytes_per_second > 0)
        verdict_say(verdict, &finding->notes, "the bytes are estimated from the objects' sizes and formats");
    if (where && !where->is_python && !where->line)
        verdict_say(verdict, &finding->notes,
                    "%s has no debug information: build it with `-g` to get the file and line",
                    where->module ? path_name(where->module) : "the program");
}

static void set_fit(struct verdict *verdict, const struct leak *leak, struct finding *finding) {
    const struct pile *pile = &leak->piles.items[0];
    struct trend trend = pile->trend;
    const struct series *series = user_series(leak->user, pile->pool ? METRIC_JAX_IN_USE : METRIC_GPU_PROCESS_BYTES);
    if (pile->site) series = pile->bytes_per_second > 0 && !pile->is_measured ? pile->site->bytes : pile->site->count;
    if (pile->site && pile->is_measured && nvml_sees(leak->user))
        series = user_series(leak->user, METRIC_GPU_PROCESS_BYTES);
    // The pile may be the sum of several series, and the line has to lie on the one that is shown.
    struct trend shown = trend_fit(
        series, (struct trend_window){.from = trend.from, .to = trend.to, .fixed_from = true, .fixed_to = true});
    if (shown.shape != TREND_TOO_SHORT) {
        trend.slope = shown.slope;
        trend.start_value = shown.start_value - shown.slope * (shown.from - trend.from);
    }
    growth_set_fit(verdict, finding, series, &trend);
}

void leak_describe(const struct rule_context *context, const struct leak *leak, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct site *site = leak->piles.items[0].site;
    finding->location = locate(context, leak->user.process->row.id, site ? site->row.stack : 0, leak->user.device);
    finding->summary = summary_of(verdict, leak);
    finding->fix = fix_of(verdict, leak);
    if (site) evidence_text(verdict, finding, "kind", site_kind_name(site->row.kind));
    if (site && site->row.library) evidence_text(verdict, finding, "library", site->row.library);
    give_figures(verdict, leak, finding);
    list_other_piles(context, leak, finding);
    add_notes(verdict, leak, finding);
    set_fit(verdict, leak, finding);
}
