// The GPUs that the fake driver and the fake NVML both see. README.md lists the variables that describe them.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MIB (INT64_C(1) << 20)
enum { MAX_GPUS = 8, MAX_USERS = 256 };

struct gpu_user {
    int pid;
    int64_t bytes;
};

int64_t setting(const char *name, int64_t otherwise);
uint64_t nanoseconds(void);
_Noreturn void hang(void);

int gpu_count(void);
int64_t gpu_total_bytes(void);
void gpu_uuid(int gpu, uint8_t uuid[16]);
void gpu_uuid_text(int gpu, char text[41]);

// Live processes with memory on the GPU. One that has ended holds none, however it ended.
size_t gpu_users(int gpu, struct gpu_user users[MAX_USERS]);
int64_t gpu_free_bytes(int gpu);
bool gpu_take(int gpu, int64_t bytes); // for this process; negative to give back

// Each process's kernels run one after another, and at the same time as other processes'.
void gpu_queue_work(int gpu, uint64_t length_nanoseconds);
uint64_t gpu_work_ends(int gpu);
uint64_t gpu_busy_nanoseconds(int gpu, int pid); // so far; a pid of 0 is every process
