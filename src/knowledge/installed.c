#include "knowledge/installed.h"

#include <fnmatch.h>
#include <stddef.h>

// clang-format off
const char *const INSTALLED_PATHS[] = {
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
    "*/node_modules/*", NULL,
};

const char *const LIBRARY_MODULES[] = {
    "libgpuwhy*", "python", "python[23]", "python[23].[0-9]*", "libpython*", "pypy*", "ld-*.so*", "linux-vdso*",
    "libc.so*", "libc-2*", "libm.so*", "libdl.so*", "librt.so*", "libpthread[.-]*", "libstdc++*", "libc++*",
    "libgcc_s*", "libgomp*", "libomp.so*", "libiomp*", "libffi[.-]*", "libjemalloc*", "libtcmalloc*", "libmimalloc*",
    "libasan*", "libtbb*", "libmkl_*", "libopenblas*", "libmpi.so*", "libmpich*", "libopen-pal*", "libuc[pstm].so*",
    "libcuda.so*", "libcudart[.-]*", "libcublas*", "libcudnn*", "libcufft*", "libcurand*", "libcusolver*",
    "libcusparse*", "libcutensor*", "libcufile*", "libcupti*", "libnccl*", "libnpp*", "libnvrtc*", "libnvJitLink*",
    "libnvjpeg*", "libnvcuvid*", "libnvinfer*", "libnvshmem*", "libnvidia-*", "libnvoptix*", "libtorch.so",
    "libtorch_cpu.so", "libtorch_cuda*", "libtorch_python.so", "libc10*", "libtensorflow*", "libonnxruntime*",
    "libEGL*", "libGL.so*", "libGLX*", "libGLES*", "libGLdispatch*", "libOpenGL*", "libOSMesa*", "libvulkan*", NULL,
};

const char *const LIBRARY_SOURCES[] = {
    "*tmpxft_*", "*.cudafe1.*", "*/cuda_runtime.h", "*/cuda_runtime_api.h", "*/crt/host_runtime.h",
    "*/crt/device_functions.h", "*/optix_stubs.h", "*/sysdeps/*", "*/csu/*", "*/libgcc/*", "*/libstdc++-v3/*",
    "*<built-in>", "*<artificial>", NULL,
};

const char *const GENERATED_FUNCTIONS[] = {
    "_start", "__libc_*", "__sti____cuda*",
    "__nv_*", "__cudaRegister*", "__cudaUnregister*", "__cudaLaunch*", NULL,
};

const char *const LAUNCH_STUBS[] = {"__device_stub_*", "*::__device_stub_*", "__wrapper__device_stub_*", NULL};

const char *const CUDA_FUNCTIONS[] = {
    "cuda[A-Z]*", "__cuda*", "cudart::*", "libcudart_static_*", "libcu*_static_*", "cu[A-Z]*", "cublas[A-Z]*",
    "cublas::*", "cudnn[A-Z]*", "cudnn::*", "cufft[A-Z]*", "curand[A-Z]*", "cusolver[A-Z]*", "cusparse[A-Z]*",
    "nccl[A-Z]*", "nvrtc[A-Z]*", "nvjpeg[A-Z]*", "npp[is][A-Z]*", "optix[A-Z]*", "cuos[A-Z]*", "culibos*", NULL,
};

const char *const LIBRARY_FUNCTIONS[] = {
    "std::*", "__gnu_cxx::*", "__cxa_*", "__gthread*", "_Unwind_*", "operator new*", "operator delete*", "thrust::*",
    "cub::*", "cuda::*", "at::*", "c10::*", "torch::*", "pybind11::*", "boost::*", "Eigen::*", "Py[A-Z_]*", "_Py*",
    "malloc", "calloc", "realloc", "execute_native_thread_routine", "start_thread", "clone", "clone3", "__clone*", NULL,
};

const char *const TYPED_PYTHON[] = {
    "<stdin>", "<stdin-*>", "<console>", "<python-input-*>", "<ipython-input-*>", "<cell *>", NULL,
};

const char *const CELL_FILES[] = {"*/ipykernel_*/*.py", "<ipython-input-*>", NULL};

const char *const GENERATED_PYTHON[] = {
    "*/torchinductor_*/*", "*/torch_compile_cache/*", "*/.triton/*", "*/__autograph_generated_file*",
    "*/_remote_module_non_scriptable.py", NULL,
};

const char *const GPU_LIBRARIES[] = {
    "libcuda.so*", "libcudart*", "libcublas*", "libcudnn.so*", "libcufft.so*", "libcurand*", "libcusolver.so*",
    "libcusparse.so*", "libnccl.so*", "libnvrtc.so*", "libnvJitLink*", "libnvinfer.so*", "libnvoptix*", "libnvcuvid*",
    "libnvidia-encode*", "libnvidia-opencl*", "libnvidia-glcore*", "libnvidia-eglcore*", "libEGL*", "libGL.so*",
    "libGLX*", "libOSMesa*", "libvulkan*", "libOpenCL*", "libamdhip64*", "libtorch_cuda.so", "xla_cuda_plugin.so",
    "libonnxruntime_providers_*", NULL,
};

const char *const GPU_PACKAGES[] = {
    "torch", "torchvision", "torchaudio", "torch-xla", "triton", "pytorch-triton*", "jax", "jaxlib", "jax-cuda*",
    "jax-rocm*", "libtpu*", "tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-rocm", "tf-nightly*", "keras",
    "onnxruntime*", "cupy*", "nvidia-*", "cuda-*", "numba", "numba-cuda", "pycuda", "tensorrt*", "cudf*", "cuml*",
    "rmm*", "transformers", "accelerate", "deepspeed", "lightning", "pytorch-lightning", "vllm", "xformers",
    "flash-attn*", "bitsandbytes", "ray", "mujoco*", "warp-lang", "numpy", NULL,
};
// clang-format on

bool is_listed(const char *text, const char *const *patterns) {
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0) return true;
    return false;
}
