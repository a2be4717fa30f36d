// What is known of the machine and the software around the job. `gpuwhy env` gathers the same facts.
#pragma once

// Of the run. Each is absent where it does not apply or is unknown.
#define FACT_OS "env.os"
#define FACT_KERNEL "env.kernel" // its release and the processor's architecture
#define FACT_LIBC "env.libc"
#define FACT_CPU_MODEL "env.cpu"
#define FACT_CPUS "env.cpus"           // how many the job may run on
#define FACT_CPU_LIMIT "env.cpu_limit" // a cgroup's quota, in cores
#define FACT_MEMORY "env.memory"       // bytes, like the next four
#define FACT_MEMORY_AVAILABLE "env.memory_available"
#define FACT_MEMORY_LIMIT "env.memory_limit" // a cgroup's
#define FACT_SWAP "env.swap"
#define FACT_SHM "env.shm"                     // the size of /dev/shm
#define FACT_CONTAINER "env.container"         // "Docker", "Kubernetes", "Podman", "Apptainer", "Enroot", "WSL2"
#define FACT_PCI_GPUS "env.pci_gpus"           // how many NVIDIA GPUs are on the bus, with a driver or without
#define FACT_KERNEL_DRIVER "env.kernel_driver" // the version of the loaded NVIDIA kernel module
#define FACT_PYTHON "env.python"               // the interpreter's path
#define FACT_PYTHON_VERSION "env.python_version"
#define FACT_TORCH_ARCHITECTURES "env.torch_architectures" // what its PyTorch holds GPU code for: "sm_80 compute_80"

// Prefixes, for the run.
#define FACT_TOOL "env.tool."                 // + "nvcc" or "ptxas": the path of the one that would be used
#define FACT_TOOL_VERSION "env.tool_version." // likewise: "13.0"
#define FACT_TOOLKIT "env.toolkit."           // + the folder of an installed CUDA toolkit: its version
#define FACT_PACKAGE "env.package."           // + a GPU package's name, in lower case with hyphens: its version

// Prefixes for the run (what is installed) and for a process (what it loaded). The rest is a framework's name.
#define FACT_BUILD "env.build."           // BUILD_CPU, BUILD_CUDA or BUILD_OTHER
#define FACT_BUILD_CUDA "env.build_cuda." // the CUDA that it was built for: "12.8", or just "12"
#define BUILD_CPU "cpu"
#define BUILD_CUDA "cuda"
#define BUILD_OTHER "other" // for another maker's accelerator

// A prefix, for the run and for a process that has changed it. The rest is a variable's name, from an allow-list.
#define FACT_VARIABLE "env.variable."

// Of a process.
#define FACT_LIBRARIES "env.libraries" // the file names of the CUDA and graphics libraries that it loaded, spaced
// What its own programs and libraries hold GPU code for, as in "sm_75 sm_80 compute_80", and the first such file.
#define FACT_ARCHITECTURES "env.architectures"
#define FACT_KERNELS_FILE "env.kernels_file"

#define FACT_DRIVER_LOADED "env.driver_loaded"      // "1" if it used the CUDA driver that it sought
#define METRIC_CPU_TENSOR_BYTES "pytorch.cpu_bytes" // all that PyTorch has allocated for CPU tensors so far

// The process asked the loader for the CUDA driver, whether or not there is one; the first few times. With its stack.
#define EVENT_DRIVER_SOUGHT "driver-sought"
// Loading the file `name` failed over a GPU library; `text` is the loader's message. With its stack.
#define EVENT_LOAD_FAILED "load-failed"
