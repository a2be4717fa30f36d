// CUDA toolkits, and the GPU packages of a Python environment.
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "knowledge/frameworks.h"
#include "probe/gpu/fatbin.h"
#include "probe/symbols/elf.h"
#include "record/environment/environment.h"
#include "schema/names_env.h"

enum { HEADER_START = 32768, CHUNK = 1 << 16, OVERLAP = 64, MOST_CONSTANTS = 16 << 20 };

static const char *header_version(struct arena *arena, const char *toolkit) {
    static const char LABEL[] = "#define CUDA_VERSION ";
    struct buffer header = {0};
    file_read(&header, HEADER_START, "%s/include/cuda.h", toolkit);
    const char *at = strstr(buffer_text(&header), LABEL);
    long version = at ? strtol(at + strlen(LABEL), NULL, 10) : 0;
    buffer_free(&header);
    return version > 0 ? arena_printf(arena, "%ld.%ld", version / 1000, version % 1000 / 10) : NULL;
}

// The line that `nvcc --version` or `ptxas --version` would print is among the program's constants.
static const char *banner_version(struct arena *arena, const char *path) {
    static const char LABEL[] = "compilation tools, release 1";
    struct elf_file *file = elf_file_open(path);
    GElf_Shdr constants;
    if (!file || !elf_file_section(file, ".rodata", &constants)) constants.sh_size = 0;
    const char *version = NULL;
    char *chunk = xcalloc(CHUNK + OVERLAP + 1, 1);
    for (uint64_t at = 0; !version && at < constants.sh_size && at < MOST_CONSTANTS; at += CHUNK) {
        ssize_t got = pread(file->descriptor, chunk, CHUNK + OVERLAP, (off_t)(constants.sh_offset + at));
        if (got <= 0) break;
        const char *found = memmem(chunk, (size_t)got, LABEL, strlen(LABEL));
        if (!found || found - chunk >= CHUNK) continue;
        found += strlen(LABEL) - 1;
        version = arena_printf(arena, "%.*s", (int)strspn(found, "0123456789."), found);
    }
    free(chunk);
    elf_file_close(file);
    return version;
}

static void put_tool(struct fact_sink sink, struct arena *arena, const char *search_path, const char *name) {
    const char *path = find_program(arena, search_path, name);
    char real[PATH_MAX];
    if (!path || !realpath(path, real)) return;
    const char *version = banner_version(arena, real);
    if (!version) version = header_version(arena, arena_printf(arena, "%.*s..", (int)(path_name(real) - real), real));
    fact_put(sink, FACT_TOOL, name, path);
    fact_put(sink, FACT_TOOL_VERSION, name, version);
}

void environment_of_toolkits(struct fact_sink sink, const struct python_env *python) {
    struct arena arena = {0};
    const char *home = getenv("CUDA_HOME") ? getenv("CUDA_HOME") : getenv("CUDA_PATH");
    const char *search_path =
        arena_printf(&arena, "%s:%s/bin", or_empty(getenv("PATH")), home ? home : "/usr/local/cuda");
    put_tool(sink, &arena, search_path, "nvcc");
    const struct package *compiler = python_env_find(python, "nvidia-cuda-nvcc*");
    if (compiler)
        search_path = arena_printf(&arena, "%s/nvidia/cuda_nvcc/bin:%s/nvidia/cu%ld/bin:%s", compiler->site,
                                   compiler->site, strtol(compiler->version, NULL, 10), search_path);
    put_tool(sink, &arena, search_path, "ptxas");

    glob_t toolkits = {0};
    glob("{/usr/local/cuda*,/opt/cuda*}", GLOB_BRACE, NULL, &toolkits);
    for (size_t i = 0; i <= toolkits.gl_pathc; i++) {
        const char *folder = i < toolkits.gl_pathc ? toolkits.gl_pathv[i] : home;
        char real[PATH_MAX];
        if (folder && realpath(folder, real)) fact_put(sink, FACT_TOOLKIT, real, header_version(&arena, real));
    }
    globfree(&toolkits);
    arena_free(&arena);
}

struct build {
    const char *kind, *cuda; // the kind is NULL if the framework is not installed
};

static const char *installed_file(struct arena *arena, const struct python_env *python, const char *file) {
    for (size_t i = 0; i < python->sites.count; i++) {
        const char *path = arena_printf(arena, "%s/%s", python->sites.items[i], file);
        if (access(path, F_OK) == 0) return path;
    }
    return NULL;
}

// The major version in a name such as "jax-cuda12-plugin" or "0.4.23+cuda12.cudnn89".
static const char *cuda_in(struct arena *arena, const char *name) {
    const char *at = strstr(or_empty(name), "cuda");
    return at && strspn(at + 4, "0123456789") >= 2 ? arena_printf(arena, "%.2s", at + 4) : NULL;
}

static struct build torch_build(struct arena *arena, const struct python_env *python) {
    const char *path = installed_file(arena, python, "torch/version.py");
    if (!path) return (struct build){0};
    const char *cuda = python_setting(arena, path, "cuda"), *hip = python_setting(arena, path, "hip");
    if (cuda && !text_is(cuda, "None")) return (struct build){BUILD_CUDA, cuda};
    const char *xpu = python_setting(arena, path, "xpu");
    bool is_other =
        (hip && !text_is(hip, "None")) || (xpu && !text_is(xpu, "None")) || python_env_find(python, "torch-xla");
    return (struct build){is_other ? BUILD_OTHER : BUILD_CPU, NULL};
}

static struct build jax_build(struct arena *arena, const struct python_env *python) {
    const struct package *jaxlib = python_env_find(python, "jaxlib"), *plugin = python_env_find(python, "jax-cuda*");
    if (!jaxlib) return (struct build){0};
    if (plugin || text_has(jaxlib->version, "cuda"))
        return (struct build){BUILD_CUDA, cuda_in(arena, plugin ? plugin->name : jaxlib->version)};
    bool is_other = python_env_find(python, "jax-rocm*") || python_env_find(python, "libtpu*") ||
                    installed_file(arena, python, "jax_plugins");
    return (struct build){is_other ? BUILD_OTHER : BUILD_CPU, NULL};
}

static struct build tensorflow_build(struct arena *arena, const struct python_env *python) {
    const char *path = installed_file(arena, python, "tensorflow/python/platform/build_info.py");
    if (!path) return (struct build){0};
    struct buffer info = {0};
    file_read(&info, HEADER_START, "%s", path);
    struct build build = {text_has(info.data, "'is_rocm_build', True") ? BUILD_OTHER : BUILD_CPU, NULL};
    const char *version = strstr(buffer_text(&info), "'cuda_version', '");
    if (version) version += strlen("'cuda_version', '");
    if (text_has(info.data, "'is_cuda_build', True"))
        build = (struct build){
            BUILD_CUDA, version ? arena_printf(arena, "%.*s", (int)strspn(version, "0123456789."), version) : NULL};
    buffer_free(&info);
    return build;
}

static struct build onnxruntime_build(struct arena *arena, const struct python_env *python) {
    const char *path = installed_file(arena, python, "onnxruntime/capi/build_and_package_info.py");
    if (!python_env_find(python, "onnxruntime*")) return (struct build){0};
    // Installing the CPU package over the GPU one replaces the runtime and leaves the CUDA provider lying there.
    const char *package = path ? python_setting(arena, path, "package_name") : NULL;
    bool has_provider = installed_file(arena, python, "onnxruntime/capi/libonnxruntime_providers_cuda.so");
    if (has_provider && !(text_is(package, "onnxruntime") && python_env_find(python, "onnxruntime-gpu")))
        return (struct build){BUILD_CUDA, path ? python_setting(arena, path, "cuda_version") : NULL};
    return (struct build){python_env_find(python, "onnxruntime") ? BUILD_CPU : BUILD_OTHER, NULL};
}

static struct build cupy_build(struct arena *arena, const struct python_env *python) {
    const struct package *cupy = python_env_find(python, "cupy*");
    if (!cupy) return (struct build){0};
    return (struct build){text_has(cupy->name, "rocm") ? BUILD_OTHER : BUILD_CUDA, cuda_in(arena, cupy->name)};
}

static const struct {
    const struct framework *framework;
    struct build (*read)(struct arena *arena, const struct python_env *python);
} BUILDS[] = {
    {&PYTORCH, torch_build},           {&JAX, jax_build},   {&TENSORFLOW, tensorflow_build},
    {&ONNXRUNTIME, onnxruntime_build}, {&CUPY, cupy_build},
};

bool environment_of_framework(struct fact_sink sink, const char *framework, const struct python_env *python) {
    struct arena arena = {0};
    struct build build = {0};
    for (size_t i = 0; i < COUNT_OF(BUILDS); i++)
        if (text_is(BUILDS[i].framework->key, framework)) build = BUILDS[i].read(&arena, python);
    fact_put(sink, FACT_BUILD, framework, build.kind);
    fact_put(sink, FACT_BUILD_CUDA, framework, build.cuda);
    arena_free(&arena);
    return build.kind != NULL;
}

void environment_of_python(struct fact_sink sink, const char *interpreter, const struct python_env *python) {
    fact_put(sink, FACT_PYTHON, "", interpreter);
    fact_put(sink, FACT_PYTHON_VERSION, "", python->version);
    for (size_t i = 0; i < python->packages.count; i++)
        fact_put(sink, FACT_PACKAGE, python->packages.items[i].name, python->packages.items[i].version);
    for (size_t i = 0; i < COUNT_OF(BUILDS); i++) environment_of_framework(sink, BUILDS[i].framework->key, python);

    struct arena arena = {0};
    struct architectures architectures = {0};
    struct buffer text = {0};
    const char *kernels = installed_file(&arena, python, "torch/lib/libtorch_cuda.so");
    if (kernels && fatbin_read_file(kernels, &architectures)) architectures_text(&text, &architectures);
    fact_put(sink, FACT_TORCH_ARCHITECTURES, "", text.data);
    buffer_free(&text);
    arena_free(&arena);
}
