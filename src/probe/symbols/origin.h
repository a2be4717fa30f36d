// Tells the user's own code from what was installed or generated, which decides the line that a finding blames.
#pragma once
#include <stdbool.h>

bool origin_is_user_module(const char *path);
// The source file of a frame in one of the user's modules.
bool origin_is_user_source(const char *path);
// A function in one of the user's modules. Without a source file, only its name shows that it was linked in.
bool origin_is_user_function(const char *name, bool has_source);
bool origin_is_launch_stub(const char *name);
bool origin_is_cuda_function(const char *name);
bool origin_is_user_python(const char *path, const char *function, int line);
