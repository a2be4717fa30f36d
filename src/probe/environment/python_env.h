// What a Python environment has installed, read from its folders. No package is imported.
#pragma once
#include <stdbool.h>

#include "base/alloc.h"
#include "base/arena.h"

struct package {
    const char *name; // in lower case, with hyphens
    const char *version, *site;
};

// All zeros is an empty one.
struct python_env {
    const char *version;           // "3.12", or longer; NULL when unknown
    LIST(const char *) sites;      // the folders that packages come from, in the order that Python tries them
    LIST(struct package) packages; // those that have to do with GPUs, by name
    struct arena arena;
};

// `interpreter` is the path that it was started by: a virtual environment's link must not be followed.
void python_env_add_interpreter(struct python_env *env, const char *interpreter);
void python_env_add_site(struct python_env *env, const char *folder);
const struct package *python_env_find(const struct python_env *env, const char *pattern); // a shell pattern
void python_env_free(struct python_env *env);

// Where `python` is a script that picks an interpreter, as under pyenv, runs it to ask which. Else gives it back.
const char *python_behind_shim(struct arena *arena, const char *interpreter, double patience);

// The value in a line `name = value` or `name: type = 'value'` of a short file. NULL if there is none.
const char *python_setting(struct arena *arena, const char *path, const char *name);
// The first program of this name in a search path such as $PATH, or the name itself if it has a slash. May be NULL.
const char *find_program(struct arena *arena, const char *search_path, const char *name);
