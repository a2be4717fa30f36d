// Which GPUs a program or library holds code for, read from its .nv_fatbin section. The format is undocumented.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum { HIGHEST_ARCHITECTURE = 255 };

// Indexed by compute capability: 90 for sm_90. Each has a bit for every suffix that was found. All zeros is none.
struct architectures {
    uint8_t machine_code[HIGHEST_ARCHITECTURE + 1], ptx[HIGHEST_ARCHITECTURE + 1];
};

// Both add to `found`, and say whether there was any code. Of a very large library, only the start is read.
bool fatbin_read_file(const char *path, struct architectures *found);
bool fatbin_read_section(int descriptor, uint64_t offset, uint64_t size, struct architectures *found);

void architectures_text(struct buffer *out, const struct architectures *architectures); // "sm_80 sm_90a compute_80"
