// Counts the bytes of PyTorch's CPU tensors. An operator such as `a @ b` leaves no frame of PyTorch's on the Python
// stack, so this is what tells PyTorch's work on the CPU from a program that has only imported it.
#include <dlfcn.h>

#include "preload/core/events.h"
#include "preload/core/hooks.h"
#include "preload/core/steps.h"

static const struct hook_family libc10 = {.libraries = {"libc10.so"}};
static struct counter cpu_bytes = {.name = "pytorch.cpu_bytes", .device = -1};

// For a copy of libc10 that a wheel has renamed: it is the caller, or one of the caller's libraries.
static void *find_beside(const void *caller, const char *name) {
    Dl_info library;
    void *handle = dladdr(caller, &library) ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return handle ? real_dlsym(handle, name) : NULL;
}

// c10::alloc_cpu
HOOK(libc10, void *, _ZN3c109alloc_cpuEm, (size_t bytes)) {
    struct hook *entry = &entry__ZN3c109alloc_cpuEm;
    if (!hook_real(entry)) entry->real = find_beside(__builtin_return_address(0), entry->name);
    void *(*real)(size_t) = REAL(_ZN3c109alloc_cpuEm);
    counter_add(&cpu_bytes, (int64_t)bytes);
    steps_note_cpu_tensor(bytes);
    return real ? real(bytes) : NULL;
}
