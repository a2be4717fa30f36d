#include "knowledge/gpu_code.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/strings.h"

enum { THOR = 110, THOR_BEFORE_CUDA_13 = 101, NEVER = 10000 };

// A Jetson's machine code runs nowhere else. It takes its generation's other code only from this version of CUDA on.
static const struct jetson {
    int compute_capability, joins_generation;
} JETSONS[] = {{53, NEVER}, {62, NEVER}, {72, 1302}, {87, 1302}};

static const struct jetson *jetson_of(long compute_capability) {
    for (size_t i = 0; i < COUNT_OF(JETSONS); i++)
        if (JETSONS[i].compute_capability == compute_capability) return &JETSONS[i];
    return NULL;
}

static long by_current_name(long compute_capability) {
    return compute_capability == THOR_BEFORE_CUDA_13 ? THOR : compute_capability;
}

// Plain PTX is compiled for any later GPU. Machine code, and PTX with the suffix f, stay within their generation.
static bool runs_on(long built_for, char suffix, bool is_ptx, int cuda_version, long gpu) {
    if (built_for == gpu) return true;
    if (built_for > gpu || suffix == 'a') return false;
    if (is_ptx && suffix != 'f') return true;
    if (built_for / 10 != gpu / 10 || jetson_of(built_for)) return false;
    const struct jetson *jetson = jetson_of(gpu);
    return !jetson || !cuda_version || cuda_version >= jetson->joins_generation;
}

bool architectures_cover(const char *architectures, int cuda_version, int compute_capability) {
    for (const char *at = strchr(or_empty(architectures), '_'); at; at = strchr(at + 1, '_')) {
        char *suffix;
        long built_for = by_current_name(strtol(at + 1, &suffix, 10));
        bool is_ptx = at > architectures && at[-1] == 'e';
        if (runs_on(built_for, *suffix, is_ptx, cuda_version, by_current_name(compute_capability))) return true;
    }
    return false;
}
