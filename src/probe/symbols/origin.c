#include "probe/symbols/origin.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/strings.h"
#include "knowledge/installed.h"

// What package managers leave at the top of a tree that they installed: conda, Spack, EasyBuild, the CUDA toolkit.
static const char *const PREFIX_MARKERS[] = {"conda-meta", ".spack/spec.json", "easybuild/reprod", "nvvm/libdevice"};
static const char *const PREFIX_FOLDERS[] = {"/lib/",     "/lib64/",       "/bin/",
                                             "/include/", "/x86_64-conda", "/aarch64-conda"};

static bool is_in_managed_prefix(const char *path) {
    for (size_t i = 0; i < COUNT_OF(PREFIX_FOLDERS); i++)
        for (const char *at = strstr(path, PREFIX_FOLDERS[i]); at; at = strstr(at + 1, PREFIX_FOLDERS[i]))
            for (size_t j = 0; j < COUNT_OF(PREFIX_MARKERS); j++) {
                char marker[PATH_MAX];
                snprintf(marker, sizeof marker, "%.*s/%s", (int)(at - path), path, PREFIX_MARKERS[j]);
                if (access(marker, F_OK) == 0) return true;
            }
    return false;
}

static bool is_installed(const char *path) {
    char real[PATH_MAX];
    if (!text_has(path, "/../") && is_listed(path, INSTALLED_PATHS)) return true;
    if (*path == '/' && realpath(path, real)) path = real;
    return is_listed(path, INSTALLED_PATHS) || (*path == '/' && is_in_managed_prefix(path));
}

bool origin_is_user_module(const char *path) {
    if (!*or_empty(path) || *path == '[' || text_starts(path, "/memfd:")) return false;
    return !is_listed(path_name(path), LIBRARY_MODULES) && !is_installed(path);
}

bool origin_is_user_source(const char *path) {
    return !is_listed(path, LIBRARY_SOURCES) && !is_installed(path);
}

bool origin_is_cuda_function(const char *name) {
    return is_listed(name, CUDA_FUNCTIONS);
}

bool origin_is_launch_stub(const char *name) {
    return is_listed(name, LAUNCH_STUBS);
}

bool origin_is_user_function(const char *name, bool has_source) {
    if (is_listed(name, GENERATED_FUNCTIONS) || origin_is_launch_stub(name)) return false;
    return has_source || !(origin_is_cuda_function(name) || is_listed(name, LIBRARY_FUNCTIONS));
}

// The few lines that pip, uv or conda write to bin/ to start a package's command.
static bool is_console_script(const char *path) {
    enum { LONGEST_SCRIPT = 2048 };
    if (!text_has(path, "/bin/")) return false;
    struct buffer script = {0};
    bool is_shim = file_read_regular(&script, LONGEST_SCRIPT, path) && text_has(script.data, "sys.exit(") &&
                   (text_has(script.data, "sys.argv[0] = ") || text_has(script.data, "load_entry_point"));
    buffer_free(&script);
    return is_shim;
}

bool origin_is_user_python(const char *path, const char *function, int line) {
    if (!*or_empty(path)) return false;
    // `python -c`; but dataclasses and named tuples also compile their methods from a string.
    if (text_is(path, "<string>")) return !text_starts(function, "__") && !(line <= 1 && text_is(function, "<lambda>"));
    if (*path == '<') return is_listed(path, TYPED_PYTHON);
    return !is_listed(path, GENERATED_PYTHON) && !is_installed(path) && !is_console_script(path);
}
