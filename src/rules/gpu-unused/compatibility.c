#include "rules/gpu-unused/compatibility.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/strings.h"
#include "schema/names_env.h"
#include "schema/names_nvml.h"

#define X(key, name, package) {key, name, package},
const struct framework KNOWN_FRAMEWORKS[] = {FRAMEWORKS(X)};
#undef X
const size_t KNOWN_FRAMEWORK_COUNT = COUNT_OF(KNOWN_FRAMEWORKS);

const char *environment_fact(const struct model *model, int process, const char *prefix, const char *name) {
    char key[128];
    snprintf(key, sizeof key, "%s%s", prefix, name);
    const char *value = model_fact(model, process, key);
    return value ? value : model_fact(model, 0, key);
}

const char *framework_version(const struct model *model, const struct framework *framework) {
    static const char *const VARIANTS[] = {"", "-cpu", "-gpu", "-cuda11x", "-cuda12x", "-cuda13x"};
    const char *version = NULL;
    for (size_t i = 0; i < COUNT_OF(VARIANTS) && !version; i++) {
        char package[64];
        snprintf(package, sizeof package, "%s%s", framework->package, VARIANTS[i]);
        version = environment_fact(model, 0, FACT_PACKAGE, package);
    }
    return version;
}

int cuda_version_number(const char *text) {
    char *end = NULL;
    long major = strtol(or_empty(text), &end, 10), minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    return major > 0 && major < 100 && minor >= 0 && minor < 100 ? (int)(major * 100 + minor) : 0;
}

int driver_needed_for(int cuda_version) {
    static const int DRIVERS[][2] = {{11, 450}, {12, 525}, {13, 580}};
    for (size_t i = 0; i < COUNT_OF(DRIVERS); i++)
        if (DRIVERS[i][0] == cuda_version / 100) return DRIVERS[i][1];
    return 0;
}

// Machine code runs on later GPUs of its own generation. PTX is compiled for any later GPU.
bool architectures_cover(const char *architectures, int compute_capability) {
    for (const char *at = strchr(or_empty(architectures), '_'); at; at = strchr(at + 1, '_')) {
        long built_for = strtol(at + 1, NULL, 10);
        bool is_ptx = at > architectures && at[-1] == 'e';
        if (built_for <= compute_capability && (is_ptx || built_for / 10 == compute_capability / 10)) return true;
    }
    return false;
}

bool machine_has_gpu(const struct model *model) {
    return model->devices.count ||
           (model_fact_number(model, 0, FACT_PCI_GPUS) > 0 && !model_fact(model, 0, FACT_CONTAINER));
}

// CUDA stops at the first entry that names no GPU, so the first entry decides.
bool hides_every_gpu(const struct model *model, const char *value) {
    if (!value) return false;
    value += strspn(value, " ");
    if (isdigit((unsigned char)*value))
        return model->devices.count && (unsigned long)strtol(value, NULL, 10) >= model->devices.count;
    if (!text_starts(value, "GPU-")) return !text_starts(value, "MIG-");
    for (size_t i = 0; i < model->devices.count; i++)
        if (strncmp(or_empty(model->devices.items[i].uuid), value, strcspn(value, ", ")) == 0) return false;
    return model->devices.count > 0;
}

bool names_only_cpu(const char *jax_platforms) {
    return text_is(jax_platforms, "cpu");
}

const char *gpu_build_advice(const struct model *model, struct verdict *verdict, const struct framework *framework) {
    int major = cuda_version_number(model_fact(model, 0, FACT_NVML_CUDA)) / 100 >= 13 ? 13 : 12;
    if (text_is(framework->key, "jax")) return verdict_text(verdict, "pip install -U \"jax[cuda%d]\"", major);
    if (text_is(framework->key, "tensorflow"))
        return "pip uninstall tensorflow-cpu; pip install \"tensorflow[and-cuda]\"";
    if (text_is(framework->key, "onnxruntime"))
        return "pip uninstall onnxruntime onnxruntime-gpu; pip install onnxruntime-gpu";
    if (text_is(framework->key, "cupy")) return verdict_text(verdict, "pip install cupy-cuda%dx", major);
    return verdict_text(verdict,
                        "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/%s "
                        "(with conda-forge, install pytorch-gpu)",
                        major == 13 ? "cu130" : "cu128");
}
