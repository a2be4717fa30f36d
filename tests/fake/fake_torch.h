// A caching allocator that behaves towards the driver and libc10 as PyTorch's does. One thread at a time.
#pragma once
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

// libc10_cuda.so. It allocates on the current context's device.
void *torch_allocate(size_t bytes); // NULL when it gives up
void torch_free(void *pointer);
void torch_empty_cache(void);
// Tensors made from now on come from this private pool, or the common one for 0. Nothing gives a private pool's memory
// back before it is released.
void torch_use_pool(int pool);
void torch_release_pool(int pool);
// New segments come from this function, as with a MemPool's allocator; NULL for the driver.
void torch_use_allocator(uint64_t (*allocate)(size_t bytes));
size_t torch_allocated(void);
size_t torch_reserved(void);

// libc10.so
struct c10_device {
    int8_t type, index;
};
void c10_report_block(void *block, int64_t bytes, size_t allocated, size_t reserved,
                      struct c10_device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void c10_report_failure(int64_t bytes, size_t allocated, size_t reserved,
                        struct c10_device device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");
long c10_report_count(void); // calls that reached the two above

#pragma GCC visibility pop
