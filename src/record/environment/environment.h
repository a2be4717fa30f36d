// Gathers the facts of schema/names_env.h, for a recording and for `gpuwhy env`. It reads files, and runs nothing.
#pragma once
#include "base/buffer.h"
#include "probe/environment/python_env.h"

struct fact_sink {
    void (*put)(void *context, const char *key, const char *value);
    void *context;
};

// The key is `prefix` and `name` together. A value that is NULL is left out.
void fact_put(struct fact_sink sink, const char *prefix, const char *name, const char *value);

void environment_of_machine(struct fact_sink sink, int pid); // with the limits on this process
// Those on the allow-list, of a process's environment as it started.
void environment_of_variables(struct fact_sink sink, int pid);
// CUDA toolkits and compilers. `python` may be empty; a ptxas among its packages comes first, as it does for XLA.
void environment_of_toolkits(struct fact_sink sink, const struct python_env *python);
void environment_of_python(struct fact_sink sink, const char *interpreter, const struct python_env *python);
// Which build of a framework is installed. False if none is.
bool environment_of_framework(struct fact_sink sink, const char *framework, const struct python_env *python);

// The value that a variable had when the process started; NULL if it had none.
const char *process_variable(struct arena *arena, int pid, const char *name);
