// The causes of an unused GPU. Each says whether it holds, and if it does, words the finding.
#include <stdlib.h>

#include "base/demangle.h"
#include "base/strings.h"
#include "rules/gpu-unused/unused.h"
#include "schema/names.h"
#include "schema/names_env.h"
#include "schema/names_nvml.h"

struct question {
    const struct rule_context *context;
    const struct model *model;
    const struct gpu_attempt *attempt;
    struct finding *finding;
    const char *subject; // "PyTorch" or "the program"
    int init_result;     // -1 if the driver was never started
};

#define TEXT(...) verdict_text(question->context->verdict, __VA_ARGS__)

static const char *fact(const struct question *question, const char *key) {
    return environment_fact(question->model, question->attempt->process->row.id, key, "");
}

static const char *variable(const struct question *question, const char *name) {
    return attempt_variable(question->context, question->attempt, name);
}

// `failure` is the call to blame. Without one, it is the line that used the CPU.
static bool conclude(const struct question *question, const struct row_event *failure, const char *summary,
                     const char *fix) {
    struct finding *finding = question->finding;
    int process = question->attempt->process->row.id, busy_stack = question->attempt->work.stack;
    finding->summary = summary;
    finding->fix = fix;
    finding->location = locate(question->context, process, failure ? failure->stack : busy_stack,
                               failure ? failure->device : NO_DEVICE);
    if (!failure || !busy_stack || question->attempt->work.framework_seconds <= 0) return true;
    struct location busy = locate(question->context, process, busy_stack, NO_DEVICE);
    if (finding->location.where && finding->location.where->is_user) {
        busy.label = "used the CPU instead";
        *LIST_PUSH(&finding->related) = busy;
    } else {
        finding->location = busy;
    }
    return true;
}

static bool cpu_only_build(const struct question *question) {
    const struct gpu_attempt *attempt = question->attempt;
    if (!text_is(attempt->build, BUILD_CPU) || attempt->failed_code) return false;
    if (attempt->work.framework_seconds <= 0 && attempt_obstacle(attempt)) return false; // something else wanted CUDA
    return conclude(question, NULL, TEXT("%s is a CPU-only build, so the job computes on the CPU", question->subject),
                    TEXT("install a CUDA build: %s",
                         install_advice(&question->context->verdict->arena, question->model, attempt->work.framework)));
}

static bool runtime_stopped_early(const struct question *question) {
    return question->attempt->sought && attempt_obstacle(question->attempt) == question->attempt->sought;
}

static bool no_driver(const struct question *question) {
    const struct gpu_attempt *attempt = question->attempt;
    const struct row_event *obstacle = attempt_obstacle(attempt);
    const char *state = fact(question, FACT_NVML_STATE), *container = fact(question, FACT_CONTAINER);
    const struct fault *stub = cuda_fault(question->init_result, CUDA_STUB);
    if (stub)
        return conclude(question, obstacle, "the libcuda that was loaded is the toolkit's stub, not the driver",
                        stub->fix);
    if (question->init_result == 0 || cuda_fault(question->init_result, CUDA_VERSION)) return false;
    bool lacks_libcuda = (attempt->failed_load && text_has(attempt->failed_load->text, DRIVER_LIBRARY)) ||
                         (runtime_stopped_early(question) && !fact(question, FACT_DRIVER_LOADED));
    if (text_is(state, "ok") && lacks_libcuda)
        return conclude(question, obstacle, "the driver's CUDA library, libcuda.so.1, could not be loaded",
                        container ? "start the container with NVIDIA_DRIVER_CAPABILITIES=compute,utility"
                                  : "install the driver's compute libraries, or add their folder to LD_LIBRARY_PATH");
    if (!state || text_is(state, "ok") || text_has(state, "not answered")) return false;
    if (attempt->init && hides_every_gpu(question->model, variable(question, "CUDA_VISIBLE_DEVICES"))) return false;
    const char *fix = "run it on a machine with an NVIDIA GPU and its driver; a scheduler or a container must also be "
                      "asked for the GPU";
    if (text_has(state, "different versions"))
        fix = "reboot, or reload the nvidia kernel modules, to finish the driver's update";
    else if (container && model_fact_number(question->model, 0, FACT_PCI_GPUS) > 0)
        fix = "give the container a GPU (docker run --gpus all, apptainer --nv, a request for nvidia.com/gpu)";
    else if (machine_has_gpu(question->model))
        fix = "install the NVIDIA driver, and check with nvidia-smi that it has loaded";
    return conclude(question, obstacle,
                    TEXT("there is no working NVIDIA driver, so %s cannot use a GPU", question->subject), fix);
}

// The CUDA that the process was built for, from its framework's package or from its runtime's file name.
static const char *needed_cuda(const struct question *question) {
    const struct gpu_attempt *attempt = question->attempt;
    const char *version = attempt->work.framework ? environment_fact(question->model, attempt->process->row.id,
                                                                     FACT_BUILD_CUDA, attempt->work.framework->key)
                                                  : NULL;
    const char *runtime = strstr(or_empty(fact(question, FACT_LIBRARIES)), RUNTIME_LIBRARY ".so.");
    return version || !runtime ? version : TEXT("%ld", strtol(runtime + strlen(RUNTIME_LIBRARY ".so."), NULL, 10));
}

// NVIDIA's forward-compatibility package is a newer libcuda than the driver that NVML speaks for.
static bool has_other_libcuda(const struct question *question) {
    const char *library = strstr(or_empty(fact(question, FACT_LIBRARIES)), DRIVER_LIBRARY ".");
    return library && strtol(library + strlen(DRIVER_LIBRARY "."), NULL, 10) >
                          strtol(or_empty(fact(question, FACT_NVML_DRIVER)), NULL, 10);
}

static bool driver_too_old(const struct question *question) {
    const struct gpu_attempt *attempt = question->attempt;
    const char *needed = needed_cuda(question), *supported = fact(question, FACT_NVML_CUDA);
    const struct fault *new_ptx = attempt->failed_code ? cuda_fault(attempt->failed_code->code, CUDA_NEW_PTX) : NULL;
    const struct fault *mismatch = cuda_fault(question->init_result, CUDA_MISMATCH);
    if (new_ptx)
        return conclude(question, attempt->failed_code,
                        "the driver is too old to compile the program's PTX, so its kernel never ran", new_ptx->fix);
    if (mismatch)
        return conclude(question, attempt->init, "the libcuda that was loaded does not go with the kernel's driver",
                        mismatch->fix);
    int wanted = cuda_version_number(needed), offered = cuda_version_number(supported);
    bool is_behind =
        offered && wanted / 100 > offered / 100 && !attempt->holds_gpu_objects && !has_other_libcuda(question);
    bool was_refused = cuda_fault(question->init_result, CUDA_VERSION) ||
                       (attempt->failed_code && cuda_fault(attempt->failed_code->code, CUDA_VERSION));
    if (!is_behind && !was_refused && (needed || !runtime_stopped_early(question))) return false;
    if (needed) evidence_text(question->context->verdict, question->finding, "cuda_needed", needed);
    const char *summary =
        is_behind
            ? TEXT("%s is built for CUDA %s, and the driver supports only %s", question->subject, needed, supported)
            : TEXT("the driver is too old for the CUDA that %s is built for", question->subject);
    const char *update = is_behind && driver_needed_for(wanted)
                             ? TEXT("update the driver to %d or later", driver_needed_for(wanted))
                             : "update the driver";
    return conclude(question, attempt->failed_code ? attempt->failed_code : attempt_obstacle(attempt), summary,
                    offered ? TEXT("%s, or use a build for CUDA %s or older", update, supported) : update);
}

static bool missing_library(const struct question *question) {
    const struct row_event *failure = question->attempt->failed_load;
    if (!failure || question->attempt->failed_code) return false;
    const char *message = or_empty(failure->text);
    const char *library = path_name(TEXT("%.*s", (int)strcspn(message, ":"), message));
    evidence_text(question->context->verdict, question->finding, "library", library);
    if (!text_has(message, "cannot open shared object"))
        return conclude(question, failure,
                        TEXT("%s is there but does not load, so %s cannot use the GPU", library, question->subject),
                        "libraries of different CUDA versions are mixed: take other toolkits out of LD_LIBRARY_PATH, "
                        "or reinstall the framework with its own");
    return conclude(question, failure, TEXT("%s was not found, so %s cannot use the GPU", library, question->subject),
                    TEXT("install %s, of that very version, or add its folder to LD_LIBRARY_PATH", library));
}

static bool devices_hidden(const struct question *question) {
    const struct gpu_attempt *attempt = question->attempt;
    if (attempt->failed_code || attempt->holds_gpu_objects) return false;
    const struct framework *framework = attempt->work.framework;
    const char *platforms = framework ? cpu_platform_variable(question->context, attempt, framework) : NULL;
    if (platforms)
        return conclude(question, NULL, TEXT("%s=cpu hides the GPU from %s", platforms, question->subject),
                        TEXT("unset %s", platforms));
    const char *visible = variable(question, "CUDA_VISIBLE_DEVICES");
    bool found_none = cuda_fault(question->init_result, CUDA_NO_DEVICE);
    size_t count = question->model->devices.count;
    if (!found_none && (attempt->init || !(hides_every_gpu(question->model, visible) ||
                                           (!count && text_is(fact(question, FACT_NVML_STATE), "ok")))))
        return false;
    if (!visible || (!count && !hides_every_gpu(question->model, visible)))
        return conclude(question, attempt->init, "the driver is there, but shows the job no GPU",
                        "request a GPU from the scheduler (--gres=gpu:1), or give the container one (--gpus all)");
    return conclude(question, attempt->init,
                    TEXT("CUDA_VISIBLE_DEVICES=\"%s\" hides every GPU from %s", visible, question->subject),
                    count > 1
                        ? TEXT("unset CUDA_VISIBLE_DEVICES, or list GPUs from 0 to %zu in it, each once", count - 1)
                        : "unset CUDA_VISIBLE_DEVICES, or set it to 0");
}

// NULL if every framework that is loaded has code for the GPU, as far as is known.
static const struct framework *framework_without_code(const struct question *question, int capability) {
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        const struct framework *framework = FRAMEWORKS[i];
        if (!framework_has_code(question->model, question->attempt->process->row.id, framework, capability) &&
            text_has(fact(question, FACT_LIBRARIES), framework->architectures.library))
            return framework;
    }
    return NULL;
}

static bool no_kernel_image(const struct question *question) {
    const struct gpu_attempt *attempt = question->attempt;
    const struct row_event *failure = attempt->failed_code;
    if (!failure) return false;
    struct verdict *verdict = question->context->verdict;
    const struct row_device *gpu = model_device(question->model, failure->device);
    if (!gpu && question->model->devices.count) gpu = &question->model->devices.items[0];
    int capability = gpu ? gpu->compute_capability : 0;
    const char *built = fact(question, FACT_ARCHITECTURES), *file = path_name(fact(question, FACT_KERNELS_FILE));
    const struct framework *framework = !built && capability ? framework_without_code(question, capability) : NULL;
    if (framework) built = fact(question, framework->architectures.fact), file = framework->title;
    if (built) evidence_text(verdict, question->finding, "architectures", built);
    if (built) verdict_say(verdict, &question->finding->details, "%s holds code for %s", file, built);
    if (capability) evidence_text(verdict, question->finding, "gpu_architecture", TEXT("sm_%d", capability));
    const char *kernel =
        *or_empty(failure->text) ? TEXT("the kernel %s", demangle(&verdict->arena, failure->text)) : "a kernel";
    const char *fix = "rebuild it for this GPU, as with nvcc -arch=native";
    if (framework)
        fix = TEXT("install a build of %s whose %s has sm_%d: %s", framework->title, framework->architectures.query,
                   capability, install_advice(&verdict->arena, question->model, framework));
    else if (capability)
        fix = TEXT("rebuild it with -gencode arch=compute_%d,code=sm_%d (CMAKE_CUDA_ARCHITECTURES=%d, "
                   "TORCH_CUDA_ARCH_LIST=%d.%d)",
                   capability, capability, capability, capability / 10, capability % 10);
    return conclude(question, failure,
                    TEXT("%s never ran: it is not compiled for this GPU%s", kernel,
                         capability ? TEXT(", which is sm_%d", capability) : ""),
                    fix);
}

static bool unavailable(const struct question *question) {
    const struct row_event *obstacle = attempt_obstacle(question->attempt);
    bool is_call = obstacle && (obstacle == question->attempt->init || obstacle == question->attempt->refused);
    const struct fault *fault = is_call ? cuda_fault(obstacle->code, CUDA_UNAVAILABLE) : NULL;
    const struct model *model = question->context->model;
    for (size_t i = 0; fault && i < model->devices.count; i++)
        if (series_last(model_series(model, METRIC_GPU_EXCLUSIVE, 0, model->devices.items[i].index)) > 0)
            verdict_say(question->context->verdict, &question->finding->details, "GPU %d is in exclusive-process mode",
                        model->devices.items[i].index);
    return fault && conclude(question, obstacle, TEXT("%s, so %s cannot use CUDA", fault->meaning, question->subject),
                             fault->fix);
}

static bool never_launched(const struct question *question) {
    const struct gpu_attempt *attempt = question->attempt;
    if (question->init_result > 0 || (attempt->work.framework_seconds <= 0 && attempt_obstacle(attempt))) return false;
    const char *fix = "find the setting or the check that makes the program take its CPU path";
    if (attempt->work.framework && attempt->work.framework->use_gpu) fix = attempt->work.framework->use_gpu;
    for (size_t i = 0; i < attempt->process->events.count; i++)
        if (text_is(attempt->process->events.items[i]->kind, EVENT_GPU_OOM))
            fix = "the GPU had no memory for it when it tried: free the GPU or choose another, and do not fall back in "
                  "silence";
    return conclude(question, NULL,
                    TEXT("%s computes on the CPU and %s the GPU", question->subject,
                         attempt->use != GPU_UNUSED ? "gives almost no work to" : "never launches a kernel on"),
                    fix);
}

static bool unknown(const struct question *question) {
    return conclude(question, attempt_obstacle(question->attempt),
                    TEXT("CUDA did not start, so %s cannot use the GPU", question->subject),
                    "run `gpuwhy env` and nvidia-smi on this machine; a process that was forked after CUDA started "
                    "must be spawned instead");
}

static const struct {
    const char *name;
    bool (*holds)(const struct question *question);
} CAUSES[] = {
    {"cpu-only-build", cpu_only_build},
    {"no-driver", no_driver},
    {"driver-too-old", driver_too_old},
    {"missing-library", missing_library},
    {"devices-hidden", devices_hidden},
    {"no-kernel-image", no_kernel_image},
    {"unknown", unavailable},
    {"never-launched", never_launched},
    {"unknown", unknown},
};

struct finding *explain_unused(const struct rule_context *context, const struct gpu_attempt *attempt,
                               enum severity severity) {
    struct finding *finding = verdict_add(context->verdict, "gpu-unused", "unknown", severity);
    const struct framework *framework = attempt->work.framework;
    struct question question = {context,
                                context->model,
                                attempt,
                                finding,
                                framework ? framework->title : "the program",
                                attempt->init ? (int)attempt->init->code : -1};
    size_t cause = 0;
    while (!CAUSES[cause].holds(&question)) cause++;
    finding->cause = CAUSES[cause].name;
    add_unused_evidence(context, attempt, finding);
    return finding;
}

struct finding *explain_software_rendering(const struct rule_context *context, const struct gpu_attempt *attempt,
                                           enum severity severity) {
    struct verdict *verdict = context->verdict;
    const struct row_event *event = attempt->software_renderer;
    struct finding *finding = verdict_add(verdict, "gpu-unused", "software-rendering", severity);
    finding->summary = verdict_text(verdict, "OpenGL is drawn on the CPU, by %s", or_empty(event->text));
    finding->location = locate(context, event->process, event->stack, NO_DEVICE);
    if (attempt_variable(context, attempt, "LIBGL_ALWAYS_SOFTWARE"))
        finding->fix = "unset LIBGL_ALWAYS_SOFTWARE";
    else if (text_is(event->name, "glx"))
        finding->fix = "render through EGL (MUJOCO_GL=egl, PYOPENGL_PLATFORM=egl), or use an X server that runs on the "
                       "GPU, as Xvfb does not";
    else
        finding->fix = "install NVIDIA's EGL library and its 10_nvidia.json, and choose the GPU's EGL device; a "
                       "container needs NVIDIA_DRIVER_CAPABILITIES=all";
    evidence_text(verdict, finding, "renderer", event->text);
    evidence_number(finding, "cpu_seconds", attempt->work.busy_seconds);
    return finding;
}
