// A fake libc10.so: the two functions through which PyTorch's allocator reports to its profiler.
#include "fake_torch.h"

static long reports;

void c10_report_block(void *block, int64_t bytes, size_t allocated, size_t reserved, struct c10_device device) {
    (void)block, (void)bytes, (void)allocated, (void)reserved, (void)device;
    reports++;
}

void c10_report_failure(int64_t bytes, size_t allocated, size_t reserved, struct c10_device device) {
    (void)bytes, (void)allocated, (void)reserved, (void)device;
    reports++;
}

long c10_report_count(void) {
    return reports;
}
