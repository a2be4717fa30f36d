// Which compiled code runs on which GPU, and which published builds have it.
#pragma once
#include <stdbool.h>

// `architectures` is as in "sm_80 sm_90a compute_80". `cuda_version` is that of the build, or 0 when unknown.
bool architectures_cover(const char *architectures, int cuda_version, int compute_capability);

// A framework's build for one version of CUDA. A list has the best first, and ends with one of all zeros.
struct published_build {
    int cuda_version;
    const char *architectures; // NULL when unknown
    const char *install;
};
