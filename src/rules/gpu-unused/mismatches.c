#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "rules/gpu-unused/mismatches.h"
#include "schema/names_env.h"
#include "schema/names_nvml.h"

struct survey {
    const struct model *model;
    struct verdict *verdict;
    const char *driver, *driver_cuda;
    mismatch_list fatal, harmless;
};

#define TEXT(...) verdict_text(survey->verdict, __VA_ARGS__)

static void add(struct survey *survey, struct mismatch mismatch) {
    if (mismatch.is_fatal)
        *LIST_PUSH(&survey->fatal) = mismatch;
    else
        *LIST_PUSH(&survey->harmless) = mismatch;
}

static const char *fact(const struct survey *survey, const char *prefix, const char *name) {
    return environment_fact(survey->model, 0, prefix, name);
}

static void check_driver(struct survey *survey) {
    const struct model *model = survey->model;
    const char *state = fact(survey, FACT_NVML_STATE, ""), *container = fact(survey, FACT_CONTAINER, "");
    if (model->devices.count) return;
    const char *fix =
        container && model_fact_number(model, 0, FACT_PCI_GPUS) > 0
            ? "give the container the GPUs: docker run --gpus all, apptainer --nv, or a request for nvidia.com/gpu"
            : "install the NVIDIA driver, or run on a machine that has a GPU";
    if (text_is(state, "ok"))
        add(survey,
            (struct mismatch){"devices-hidden", true, "the driver shows no GPU",
                              "a scheduler or a container has given this session none", "request a GPU for the job"});
    else if (text_has(state, "different versions"))
        add(survey, (struct mismatch){"no-driver", true, state,
                                      "the driver was updated while its old kernel module stayed loaded",
                                      "reboot, or reload the nvidia kernel modules"});
    else
        add(survey, (struct mismatch){"no-driver", true, or_empty(state),
                                      model_fact_number(model, 0, FACT_PCI_GPUS) > 0
                                          ? "an NVIDIA GPU is on the bus, but nothing here can use it"
                                          : "no NVIDIA GPU is on the bus either, so jobs run on the CPU",
                                      fix});
}

static void check_variables(struct survey *survey) {
    const char *visible = fact(survey, FACT_VARIABLE, "CUDA_VISIBLE_DEVICES");
    if (!survey->model->devices.count) return;
    if (hides_every_gpu(survey->model, visible))
        add(survey,
            (struct mismatch){"devices-hidden", true, TEXT("CUDA_VISIBLE_DEVICES=\"%s\" hides every GPU", visible),
                              "CUDA sees only the GPUs that it lists, numbered from 0", "unset it, or set it to 0"});
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        const char *name = FRAMEWORKS[i]->platform_variables[0], *title = FRAMEWORKS[i]->title;
        if (name && fact(survey, FACT_BUILD, FRAMEWORKS[i]->key) && names_only_cpu(fact(survey, FACT_VARIABLE, name)))
            add(survey, (struct mismatch){"devices-hidden", true, TEXT("%s=cpu keeps %s off the GPU", name, title),
                                          TEXT("%s starts only the back ends that it lists", title), "unset it"});
    }
    if (text_has(fact(survey, FACT_VARIABLE, "LD_LIBRARY_PATH"), "/stubs"))
        add(survey, (struct mismatch){"stub-libraries", false, "LD_LIBRARY_PATH has a toolkit's stubs folder",
                                      "it is for linking, and hides the driver only if it holds a libcuda.so.1",
                                      "take it out of LD_LIBRARY_PATH"});
}

// `instead` is the way out that leaves the driver alone, or NULL. `excuse` says why it does no harm, or is NULL.
static void check_cuda_version(struct survey *survey, const char *subject, const char *version, const char *instead,
                               const char *excuse) {
    int built = cuda_version_number(version), driver = cuda_version_number(survey->driver_cuda);
    if (!built || !driver || built <= driver) return;
    const char *summary =
        TEXT("%s CUDA %s, and driver %s supports %s", subject, version, or_empty(survey->driver), survey->driver_cuda);
    int needed = driver_needed_for(built);
    const char *update = needed ? TEXT("update the driver to %d or later", needed) : "update the driver";
    if (built / 100 == driver / 100)
        add(survey, (struct mismatch){
                        "newer-minor-version", false, summary,
                        "a newer minor version runs on the same driver, unless it has PTX compiled at run time", NULL});
    else if (text_has(fact(survey, FACT_VARIABLE, "LD_LIBRARY_PATH"), "/compat"))
        add(survey,
            (struct mismatch){
                "forward-compatibility", false, summary,
                "LD_LIBRARY_PATH has NVIDIA's forward-compatibility driver, which bridges this on data-centre GPUs",
                NULL});
    else
        add(survey, (struct mismatch){"driver-too-old", !excuse, summary,
                                      excuse ? excuse : "a new major version of CUDA needs a newer driver",
                                      instead ? TEXT("%s, or %s", update, instead) : update});
}

static void check_framework(struct survey *survey, const struct framework *framework) {
    const char *build = fact(survey, FACT_BUILD, framework->key);
    bool has_gpu = machine_has_gpu(survey->model);
    if (text_is(build, BUILD_CPU))
        add(survey,
            (struct mismatch){"cpu-only-build", has_gpu, TEXT("%s is a CPU-only build", framework->title),
                              has_gpu ? "it cannot use the GPU" : "there is no GPU for it to use",
                              has_gpu ? install_advice(&survey->verdict->arena, survey->model, framework) : NULL});
    const struct published_build *other = build_that_fits(survey->model, framework);
    check_cuda_version(survey, TEXT("%s is built for", framework->title), fact(survey, FACT_BUILD_CUDA, framework->key),
                       other ? other->install : NULL, NULL);
}

// NULL where nvcc is the only way to the GPU that is installed.
static const char *why_nvcc_is_not_needed(const struct survey *survey) {
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (text_is(fact(survey, FACT_BUILD, FRAMEWORKS[i]->key), BUILD_CUDA))
            return TEXT("%s comes compiled, so this matters only to what you compile yourself", FRAMEWORKS[i]->title);
    return NULL;
}

static void check_kernels(struct survey *survey, const struct framework *framework, const struct row_device *gpu) {
    int capability = gpu->compute_capability;
    if (framework_has_code(survey->model, 0, framework, capability)) return;
    add(survey,
        (struct mismatch){"no-kernel-image", true,
                          TEXT("%s has no code for GPU %d, which is sm_%d", framework->title, gpu->index, capability),
                          TEXT("it is built for %s", fact(survey, framework->architectures.fact, "")),
                          install_advice(&survey->verdict->arena, survey->model, framework)});
}

static void check_architectures(struct survey *survey) {
    int toolkit = cuda_version_number(fact(survey, FACT_TOOL_VERSION, "nvcc")), last = 0;
    const char *excuse = why_nvcc_is_not_needed(survey);
    for (size_t i = 0; i < survey->model->devices.count; i++) {
        const struct row_device *gpu = &survey->model->devices.items[i];
        int capability = gpu->compute_capability;
        if (!capability || capability == last) continue;
        last = capability;
        for (size_t j = 0; j < FRAMEWORK_COUNT; j++) check_kernels(survey, FRAMEWORKS[j], gpu);
        if (toolkit >= GPUS_DROPPED.version && capability < GPUS_DROPPED.compute_capability)
            add(survey,
                (struct mismatch){"no-kernel-image", !excuse,
                                  TEXT("nvcc cannot compile for GPU %d, which is sm_%d", gpu->index, capability),
                                  excuse ? excuse
                                         : TEXT("CUDA %d dropped everything below sm_%d", GPUS_DROPPED.version / 100,
                                                GPUS_DROPPED.compute_capability),
                                  TEXT("compile with a CUDA %d toolkit", GPUS_DROPPED.version / 100 - 1)});
        if (toolkit && toolkit < GPUS_ADDED.version && capability >= GPUS_ADDED.compute_capability)
            add(survey,
                (struct mismatch){
                    "older-toolkit", false, TEXT("nvcc is older than GPU %d, which is sm_%d", gpu->index, capability),
                    "what it compiles runs there only through PTX",
                    TEXT("compile with CUDA %d.%d or later", GPUS_ADDED.version / 100, GPUS_ADDED.version % 100)});
    }
}

static void check_compilers(struct survey *survey) {
    const char *nvcc = fact(survey, FACT_TOOL_VERSION, "nvcc"), *ptxas = fact(survey, FACT_TOOL_VERSION, "ptxas");
    const char *torch = fact(survey, FACT_BUILD_CUDA, PYTORCH.key);
    int driver = cuda_version_number(survey->driver_cuda), assembler = cuda_version_number(ptxas);
    check_cuda_version(survey, "nvcc builds programs for", nvcc, TEXT("use a toolkit for CUDA %d", driver / 100),
                       why_nvcc_is_not_needed(survey));
    if (driver && assembler > driver && assembler / 100 == driver / 100)
        add(survey,
            (struct mismatch){"newer-ptxas", false,
                              TEXT("ptxas %s is newer than the driver's CUDA %s", ptxas, survey->driver_cuda),
                              "XLA then compiles without parallelism: slower to compile, and as fast to run", NULL});
    if (nvcc && torch && cuda_version_number(nvcc) / 100 != cuda_version_number(torch) / 100)
        add(survey,
            (struct mismatch){
                "other-toolkit", false, TEXT("nvcc is CUDA %s and PyTorch is built for %s", nvcc, torch),
                "PyTorch brings its own CUDA libraries; only compiling an extension needs the two to agree", NULL});
}

static size_t release_length(const char *version) {
    size_t length = strspn(version, "0123456789.");
    return length && version[length - 1] == '.' ? length - 1 : length;
}

// JAX compares only the numbers, and not a suffix such as .dev or .post.
static bool is_same_release(const char *a, const char *b) {
    return release_length(a) == release_length(b) && strncmp(a, b, release_length(a)) == 0;
}

static void check_packages(struct survey *survey) {
    const char *jaxlib = fact(survey, FACT_PACKAGE, "jaxlib"), *cuda = fact(survey, FACT_BUILD_CUDA, JAX.key);
    const char *plugin = cuda ? fact(survey, FACT_PACKAGE, TEXT("jax-cuda%s-plugin", cuda)) : NULL;
    if (jaxlib && plugin && !is_same_release(jaxlib, plugin))
        add(survey, (struct mismatch){
                        "plugin-version", true, TEXT("jaxlib is %s and its CUDA plugin is %s", jaxlib, plugin),
                        "JAX does not use a plugin of another version", TEXT("pip install -U \"jax[cuda%s]\"", cuda)});
    double shm = model_fact_number(survey->model, 0, FACT_SHM);
    if (fact(survey, FACT_BUILD, PYTORCH.key) && shm <= 64 * MIB)
        add(survey, (struct mismatch){"small-shm", false, TEXT("/dev/shm is only %s", bytes_text(shm).text),
                                      "it matters only to DataLoader workers and NCCL, which fail when it fills",
                                      "start the container with --shm-size=8g or --ipc=host"});
}

static void check_health(struct survey *survey) {
    static const struct {
        const char *metric;
        struct mismatch mismatch;
    } SIGNS[] = {
        {METRIC_GPU_LOST, {"hardware", true, "has fallen off the bus", "nothing can run on it", "restart the machine"}},
        {METRIC_GPU_REMAP_FAILED,
         {"hardware", true, "could not replace a bad row of memory", "a job that touches the row will fail",
          "use another GPU, and have this one replaced"}},
        {METRIC_GPU_REMAP_PENDING,
         {"hardware", false, "has a bad row of memory that waits to be replaced",
          "the driver keeps jobs off it meanwhile", "have the GPU reset when it is next idle"}},
    };
    const struct model *model = survey->model;
    const char *lost = model_fact(model, 0, FACT_NVML_LOST);
    if (lost)
        add(survey, (struct mismatch){"hardware", true, TEXT("%s of the GPUs cannot be reached", lost),
                                      "NVML finds it to have fallen off the bus", "restart the machine"});
    for (size_t i = 0; i < model->devices.count; i++)
        for (size_t j = 0; j < COUNT_OF(SIGNS); j++) {
            struct mismatch mismatch = SIGNS[j].mismatch;
            mismatch.summary = TEXT("GPU %d %s", model->devices.items[i].index, mismatch.summary);
            if (series_last(model_series(model, SIGNS[j].metric, 0, model->devices.items[i].index)) > 0)
                add(survey, mismatch);
        }
}

mismatch_list find_mismatches(const struct model *model, struct verdict *verdict) {
    struct survey survey = {.model = model,
                            .verdict = verdict,
                            .driver = model_fact(model, 0, FACT_NVML_DRIVER),
                            .driver_cuda = model_fact(model, 0, FACT_NVML_CUDA)};
    check_driver(&survey);
    check_health(&survey);
    check_variables(&survey);
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) check_framework(&survey, FRAMEWORKS[i]);
    check_architectures(&survey);
    check_compilers(&survey);
    check_packages(&survey);
    for (size_t i = 0; i < survey.harmless.count; i++) *LIST_PUSH(&survey.fatal) = survey.harmless.items[i];
    free(survey.harmless.items);
    return survey.fatal;
}
