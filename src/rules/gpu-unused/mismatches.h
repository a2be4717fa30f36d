// The verdicts of `gpuwhy env`: what does not fit together, and whether it matters.
#pragma once
#include "analysis/gpu/compatibility.h"
#include "finding/finding.h"

struct mismatch {
    const char *id;                  // a cause of gpu-unused, where there is one
    bool is_fatal;                   // to using the GPU
    const char *summary, *why, *fix; // the fix may be NULL
};
typedef LIST(struct mismatch) mismatch_list;

// Fatal ones first. The text is the verdict's; release the list with free(list.items).
mismatch_list find_mismatches(const struct model *model, struct verdict *verdict);
