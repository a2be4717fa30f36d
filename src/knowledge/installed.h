// The names of what is installed or generated, and so is not the user's own.
#pragma once
#include <stdbool.h>

// Each list is shell patterns, in which * also matches a slash, and ends with NULL.
extern const char *const INSTALLED_PATHS[];
extern const char *const LIBRARY_MODULES[];     // file names, wherever they lie
extern const char *const LIBRARY_SOURCES[];     // what a compiler adds to the user's module
extern const char *const GENERATED_FUNCTIONS[]; // likewise, even where the line is the user's
extern const char *const CUDA_FUNCTIONS[];      // what may be linked into the user's module
extern const char *const LIBRARY_FUNCTIONS[];   // likewise
extern const char *const TYPED_PYTHON[];        // the file names of what the user types at a prompt
extern const char *const CELL_FILES[];          // those under which a notebook compiles its cells
extern const char *const GENERATED_PYTHON[];
extern const char *const GPU_LIBRARIES[]; // the file names worth recording
extern const char *const GPU_PACKAGES[];  // likewise for Python packages

extern const char *const LAUNCH_STUBS[]; // what nvcc makes to launch a kernel

bool is_listed(const char *text, const char *const *patterns); // false for NULL
