#include "probe/thread/sample.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#define WANTED_REGISTERS (1ULL << PERF_REG_X86_BP | 1ULL << PERF_REG_X86_SP | 1ULL << PERF_REG_X86_IP)
#else
#define WANTED_REGISTERS (1ULL << PERF_REG_ARM64_X29 | 1ULL << PERF_REG_ARM64_SP | 1ULL << PERF_REG_ARM64_PC)
#endif

enum { PERIOD_NANOSECONDS = 100000, PATIENCE_MS = 20, RING_BYTES = 1 << 16 };

// The layout that perf_event_open(2) gives for what is asked below. Registers come in the order of their numbers.
struct sample {
    struct perf_event_header header;
    uint64_t abi, frame_pointer, stack_pointer, program_counter;
    uint64_t room;
    unsigned char stack[sizeof(((struct stack_copy *)0)->bytes)];
    uint64_t used;
};

static bool take(const struct perf_event_mmap_page *ring, const struct sample *sample, struct registers *registers,
                 struct stack_copy *stack) {
    if (__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) < sizeof *sample ||
        sample->header.type != PERF_RECORD_SAMPLE || sample->header.size != sizeof *sample ||
        sample->abi != PERF_SAMPLE_REGS_ABI_64 || sample->used > sizeof sample->stack)
        return false;
    *registers = (struct registers){sample->program_counter, sample->stack_pointer, sample->frame_pointer};
    stack->length = sample->used;
    memcpy(stack->bytes, sample->stack, stack->length);
    return true;
}

enum sample_result thread_sample(struct thread_id thread, struct registers *registers, struct stack_copy *stack) {
    struct perf_event_attr wanted = {.type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof wanted,
                                     .config = PERF_COUNT_SW_TASK_CLOCK,
                                     .sample_period = PERIOD_NANOSECONDS,
                                     .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                     .sample_regs_user = WANTED_REGISTERS,
                                     .sample_stack_user = sizeof stack->bytes,
                                     .wakeup_events = 1,
                                     .disabled = 1,
                                     .exclude_kernel = 1,
                                     .exclude_hv = 1};
    int event = (int)syscall(SYS_perf_event_open, &wanted, thread.tid, -1, -1, 0L);
    if (event < 0) return errno == ESRCH ? SAMPLE_MISSED : SAMPLE_REFUSED;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *ring = mmap(NULL, page + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    enum sample_result result = ring == MAP_FAILED ? SAMPLE_REFUSED : SAMPLE_MISSED;
    if (ring != MAP_FAILED) {
        ioctl(event, PERF_EVENT_IOC_REFRESH, 1); // for one sample
        poll(&(struct pollfd){event, POLLIN, 0}, 1, PATIENCE_MS);
        if (take((void *)ring, (void *)(ring + page), registers, stack)) result = SAMPLE_TAKEN;
        munmap(ring, page + RING_BYTES);
    }
    close(event);
    return result;
}
