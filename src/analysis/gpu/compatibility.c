#include "analysis/gpu/compatibility.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/strings.h"
#include "schema/names_env.h"
#include "schema/names_nvml.h"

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

bool names_only_cpu(const char *platforms) {
    return text_is(platforms, "cpu");
}

bool framework_has_code(const struct model *model, int process, const struct framework *framework, int capability) {
    const char *fact = framework->architectures.fact, *built = fact ? environment_fact(model, process, fact, "") : NULL;
    int cuda = cuda_version_number(environment_fact(model, process, FACT_BUILD_CUDA, framework->key));
    return !built || architectures_cover(built, cuda, capability);
}

static bool fits_every_gpu(const struct model *model, const struct published_build *build) {
    for (size_t i = 0; build->architectures && i < model->devices.count; i++) {
        int capability = model->devices.items[i].compute_capability;
        if (capability && !architectures_cover(build->architectures, build->cuda_version, capability)) return false;
    }
    return true;
}

const struct published_build *build_that_fits(const struct model *model, const struct framework *framework) {
    int driver = cuda_version_number(model_fact(model, 0, FACT_NVML_CUDA));
    for (const struct published_build *build = framework->builds; build->install; build++)
        if ((!driver || build->cuda_version / 100 <= driver / 100) && fits_every_gpu(model, build)) return build;
    return NULL;
}

const char *install_advice(struct arena *arena, const struct model *model, const struct framework *framework) {
    const struct published_build *build = build_that_fits(model, framework);
    if (build) return build->install;
    for (build = framework->builds; build->install; build++)
        if (fits_every_gpu(model, build))
            return arena_printf(arena, "update the driver to %d or later, then %s",
                                driver_needed_for(build->cuda_version), build->install);
    return arena_printf(arena,
                        "gpuwhy knows no published build of %s with code for every GPU here, so take NVIDIA's "
                        "own for this machine, or build it from source",
                        framework->title);
}
