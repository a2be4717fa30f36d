#include "machine.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// Mapped from the file that FAKE_GPU_STATE names, which starts empty.
struct machine {
    _Atomic int process_count;
    struct process {
        _Atomic int pid;
        _Atomic int64_t bytes[MAX_GPUS];
        _Atomic uint64_t work_queued[MAX_GPUS], work_ends[MAX_GPUS];
    } processes[MAX_USERS];
};

static struct machine *machine;
static struct process *self;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int64_t setting(const char *name, int64_t otherwise) {
    const char *value = getenv(name);
    return value ? strtoll(value, NULL, 10) : otherwise;
}

uint64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

void hang(void) {
    for (;;) usleep(100000);
}

int gpu_count(void) {
    int64_t count = setting("FAKE_GPU_COUNT", 1);
    return count > MAX_GPUS ? MAX_GPUS : (int)count;
}

int64_t gpu_total_bytes(void) {
    return setting("FAKE_GPU_MIB", 16384) * MIB;
}

void gpu_uuid(int gpu, uint8_t uuid[16]) {
    for (int i = 0; i < 16; i++) uuid[i] = (uint8_t)(0xA0 + gpu + 17 * i);
}

void gpu_uuid_text(int gpu, char text[41]) {
    uint8_t uuid[16];
    gpu_uuid(gpu, uuid);
    text = stpcpy(text, "GPU");
    for (int i = 0; i < 16; i++)
        text += snprintf(text, 4, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", uuid[i]);
}

static void forget_self(void) {
    self = NULL;
}

__attribute__((constructor)) static void open_machine(void) {
    const char *path = getenv("FAKE_GPU_STATE");
    int file = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (path && (file < 0 || ftruncate(file, sizeof *machine) != 0)) abort();
    machine =
        mmap(NULL, sizeof *machine, PROT_READ | PROT_WRITE, path ? MAP_SHARED : MAP_SHARED | MAP_ANONYMOUS, file, 0);
    if (machine == MAP_FAILED) abort();
    if (path) close(file);
    pthread_atfork(NULL, NULL, forget_self);
}

static struct process *this_process(void) {
    pthread_mutex_lock(&lock);
    if (!self) {
        int index = machine->process_count++;
        if (index >= MAX_USERS) abort();
        self = &machine->processes[index];
        self->pid = getpid();
    }
    pthread_mutex_unlock(&lock);
    return self;
}

// A zombie has no executable.
static bool is_alive(int pid) {
    char path[32], target[1];
    if (pid == getpid()) return true;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    int saved_errno = errno;
    bool alive = readlink(path, target, sizeof target) > 0;
    errno = saved_errno;
    return alive;
}

size_t gpu_users(int gpu, struct gpu_user users[MAX_USERS]) {
    size_t count = 0;
    for (int i = 0; i < machine->process_count && i < MAX_USERS; i++) {
        struct gpu_user user = {machine->processes[i].pid, machine->processes[i].bytes[gpu]};
        if (user.bytes > 0 && is_alive(user.pid)) users[count++] = user;
    }
    return count;
}

int64_t gpu_free_bytes(int gpu) {
    struct gpu_user users[MAX_USERS];
    int64_t bytes = gpu_total_bytes() - setting("FAKE_GPU_RESERVED_MIB", 0) * MIB;
    for (size_t i = gpu_users(gpu, users); i-- > 0;) bytes -= users[i].bytes;
    return bytes > 0 ? bytes : 0;
}

bool gpu_take(int gpu, int64_t bytes) {
    if (bytes > 0 && bytes > gpu_free_bytes(gpu)) return false;
    this_process()->bytes[gpu] += bytes;
    return true;
}

void gpu_queue_work(int gpu, uint64_t length) {
    struct process *process = this_process();
    uint64_t now = nanoseconds();
    pthread_mutex_lock(&lock);
    process->work_ends[gpu] = (process->work_ends[gpu] > now ? process->work_ends[gpu] : now) + length;
    process->work_queued[gpu] += length;
    pthread_mutex_unlock(&lock);
}

uint64_t gpu_work_ends(int gpu) {
    return this_process()->work_ends[gpu];
}

uint64_t gpu_busy_nanoseconds(int gpu, int pid) {
    uint64_t busy = 0, now = nanoseconds();
    for (int i = 0; i < machine->process_count && i < MAX_USERS; i++) {
        const struct process *process = &machine->processes[i];
        uint64_t queued = process->work_queued[gpu], ends = process->work_ends[gpu], left = ends > now ? ends - now : 0;
        if ((!pid || process->pid == pid) && queued > left && is_alive(process->pid)) busy += queued - left;
    }
    return busy;
}
