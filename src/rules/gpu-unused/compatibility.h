// Whether the driver, the GPUs and the installed software fit together, by the facts of schema/names_env.h.
#pragma once
#include "finding/finding.h"
#include "model/model.h"

struct framework {
    const char *key, *name, *package;
};
extern const struct framework KNOWN_FRAMEWORKS[];
extern const size_t KNOWN_FRAMEWORK_COUNT;

// The fact `prefix` + `name` of a process, or else of the run.
const char *environment_fact(const struct model *model, int process, const char *prefix, const char *name);
const char *framework_version(const struct model *model, const struct framework *framework); // NULL when unknown
int cuda_version_number(const char *text); // 1208 for "12.8"; 0 for NULL
int driver_needed_for(int cuda_version);   // the oldest driver series; 0 when unknown
// `architectures` is as in "sm_80 compute_80".
bool architectures_cover(const char *architectures, int compute_capability);
// A GPU that NVML shows, or one on the bus. A container sees the bus of a host whose GPUs it was not given.
bool machine_has_gpu(const struct model *model);
// Whether this value of CUDA_VISIBLE_DEVICES leaves none of the machine's GPUs.
bool hides_every_gpu(const struct model *model, const char *value);
bool names_only_cpu(const char *jax_platforms);
const char *gpu_build_advice(const struct model *model, struct verdict *verdict, const struct framework *framework);

struct mismatch {
    const char *id;                  // a cause of gpu-unused, where there is one
    bool is_fatal;                   // to using the GPU
    const char *summary, *why, *fix; // the fix may be NULL
};
typedef LIST(struct mismatch) mismatch_list;

// Fatal ones first. The text is the verdict's; release the list with free(list.items).
mismatch_list find_mismatches(const struct model *model, struct verdict *verdict);
