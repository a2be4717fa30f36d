#include "probe/symbols/origin.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/strings.h"

// Each table is shell patterns, in which * also matches a slash.
// clang-format off
static const char *const INSTALLED_PATHS[] = {
    // the system
    "/lib/*", "/lib64/*", "/bin/*", "/sbin/*", "/usr/lib/*", "/usr/lib64/*", "/usr/libexec/*", "/usr/bin/*",
    "/usr/sbin/*", "/usr/include/*", "/usr/share/*", "/usr/src/debug/*", "/usr/local/lib/*", "/usr/local/lib64/*",
    "/usr/local/include/*", "/nix/store/*", "/gnu/store/*", "/snap/*", "/opt/rh/*", "/.singularity.d/*",
    // vendors
    "/usr/local/cuda/*", "/usr/local/cuda-*", "/usr/local/nvidia/*", "/opt/cuda/*", "/opt/nvidia/*", "/run/nvidia/*",
    "/opt/rocm*", "/opt/intel/*", "/opt/hpcx/*", "/opt/amazon/*", "/opt/cray/*", "/opt/ros/*",
    "*/targets/*-linux/include/*", "*/targets/*-linux/lib/*",
    // Python
    "*/site-packages/*", "*/dist-packages/*", "*/lib/python[23].[0-9]*/*", "*/lib64/python[23].[0-9]*/*",
    "*/lib/python3*.zip/*", "*.egg/*", "*/.vscode*/extensions/*", "*/huggingface/modules/*",
    // compilers, and other languages' packages
    "*/include/c++/*", "*/lib/gcc/*", "*/lib/clang/*", "*/include/thrust/*", "*/include/cub/*", "*/include/cccl/*",
    "*/include/pybind11/*", "*/include/ATen/*", "*/include/c10/*", "*/include/torch/*", "*/_deps/*-src/*",
    "*/vcpkg_installed/*", "*/.conan/*", "*/.conan2/*", "/rustc/*", "*/.cargo/registry/*", "*/pkg/mod/*@*",
    "*/node_modules/*",
};

static const char *const LIBRARY_MODULES[] = {
    "libgpuwhy*", "python", "python[23]", "python[23].[0-9]*", "libpython*", "pypy*", "ld-*.so*", "linux-vdso*",
    "libc.so*", "libc-2*", "libm.so*", "libdl.so*", "librt.so*", "libpthread[.-]*", "libstdc++*", "libc++*",
    "libgcc_s*", "libgomp*", "libomp.so*", "libiomp*", "libffi[.-]*", "libjemalloc*", "libtcmalloc*", "libmimalloc*",
    "libasan*", "libtbb*", "libmkl_*", "libopenblas*", "libmpi.so*", "libmpich*", "libopen-pal*", "libuc[pstm].so*",
    "libcuda.so*", "libcudart[.-]*", "libcublas*", "libcudnn*", "libcufft*", "libcurand*", "libcusolver*",
    "libcusparse*", "libcutensor*", "libcufile*", "libcupti*", "libnccl*", "libnpp*", "libnvrtc*", "libnvJitLink*",
    "libnvjpeg*", "libnvcuvid*", "libnvinfer*", "libnvshmem*", "libnvidia-*", "libnvoptix*", "libtorch.so",
    "libtorch_cpu.so", "libtorch_cuda*", "libtorch_python.so", "libc10*", "libtensorflow*", "libonnxruntime*",
    "libEGL*", "libGL.so*", "libGLX*", "libGLES*", "libGLdispatch*", "libOpenGL*", "libOSMesa*", "libvulkan*",
};

static const char *const LIBRARY_SOURCES[] = {
    "*tmpxft_*", "*.cudafe1.*", "*/cuda_runtime.h", "*/cuda_runtime_api.h", "*/crt/host_runtime.h",
    "*/crt/device_functions.h", "*/optix_stubs.h", "*/sysdeps/*", "*/csu/*", "*/libgcc/*", "*/libstdc++-v3/*",
    "*<built-in>", "*<artificial>",
};

static const char *const GENERATED_FUNCTIONS[] = {
    "_start", "__libc_*", "__device_stub_*", "*::__device_stub_*", "__wrapper__device_stub_*", "__sti____cuda*",
    "__nv_*", "__cudaRegister*", "__cudaUnregister*", "__cudaLaunch*",
};

static const char *const CUDA_FUNCTIONS[] = {
    "cuda[A-Z]*", "__cuda*", "cudart::*", "libcudart_static_*", "libcu*_static_*", "cu[A-Z]*", "cublas[A-Z]*",
    "cublas::*", "cudnn[A-Z]*", "cudnn::*", "cufft[A-Z]*", "curand[A-Z]*", "cusolver[A-Z]*", "cusparse[A-Z]*",
    "nccl[A-Z]*", "nvrtc[A-Z]*", "nvjpeg[A-Z]*", "npp[is][A-Z]*", "optix[A-Z]*", "cuos[A-Z]*", "culibos*",
};

static const char *const LIBRARY_FUNCTIONS[] = {
    "std::*", "__gnu_cxx::*", "__cxa_*", "__gthread*", "_Unwind_*", "operator new*", "operator delete*", "thrust::*",
    "cub::*", "cuda::*", "at::*", "c10::*", "torch::*", "pybind11::*", "boost::*", "Eigen::*", "Py[A-Z_]*", "_Py*",
    "malloc", "calloc", "realloc", "execute_native_thread_routine", "start_thread", "clone", "clone3", "__clone*",
};

static const char *const TYPED_PYTHON[] = {"<stdin>", "<stdin-*>", "<console>", "<python-input-*>", "<ipython-input-*>"};

static const char *const GENERATED_PYTHON[] = {
    "*/torchinductor_*/*", "*/torch_compile_cache/*", "*/.triton/*", "*/__autograph_generated_file*",
    "*/_remote_module_non_scriptable.py",
};
// clang-format on

// What package managers leave at the top of a tree that they installed: conda, Spack, EasyBuild, the CUDA toolkit.
static const char *const PREFIX_MARKERS[] = {"conda-meta", ".spack/spec.json", "easybuild/reprod", "nvvm/libdevice"};
static const char *const PREFIX_FOLDERS[] = {"/lib/",     "/lib64/",       "/bin/",
                                             "/include/", "/x86_64-conda", "/aarch64-conda"};

#define MATCHES(text, patterns) matches(text, patterns, COUNT_OF(patterns))

static bool matches(const char *text, const char *const *patterns, size_t count) {
    for (size_t i = 0; text && i < count; i++)
        if (fnmatch(patterns[i], text, 0) == 0) return true;
    return false;
}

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
    if (!text_has(path, "/../") && MATCHES(path, INSTALLED_PATHS)) return true;
    if (*path == '/' && realpath(path, real)) path = real;
    return MATCHES(path, INSTALLED_PATHS) || (*path == '/' && is_in_managed_prefix(path));
}

bool origin_is_user_module(const char *path) {
    if (!*or_empty(path) || *path == '[' || text_starts(path, "/memfd:")) return false;
    return !MATCHES(path_name(path), LIBRARY_MODULES) && !is_installed(path);
}

bool origin_is_user_source(const char *path) {
    return !MATCHES(path, LIBRARY_SOURCES) && !is_installed(path);
}

bool origin_is_cuda_function(const char *name) {
    return MATCHES(name, CUDA_FUNCTIONS);
}

bool origin_is_user_function(const char *name, bool has_source) {
    if (MATCHES(name, GENERATED_FUNCTIONS)) return false;
    return has_source || !(origin_is_cuda_function(name) || MATCHES(name, LIBRARY_FUNCTIONS));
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
    if (*path == '<') return MATCHES(path, TYPED_PYTHON);
    return !MATCHES(path, GENERATED_PYTHON) && !is_installed(path) && !is_console_script(path);
}
