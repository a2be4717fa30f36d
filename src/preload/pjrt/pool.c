// The figures of JAX's allocator for each device, and its failures.
#include "preload/cuda/cuda.h"
#include "preload/pjrt/pjrt.h"
#include "schema/names.h"
#include "schema/names_jax.h"

enum { SAMPLE_NANOSECONDS = 50 * 1000 * 1000 };

static struct pool {
    void *_Atomic device;
    _Atomic uint64_t due_nanoseconds;
    _Atomic int64_t limit_bytes; // 0 when unknown
    struct counter in_use, peak, reserved, limit;
} pools[WIRE_DEVICES];

__attribute__((constructor)) static void name_counters(void) {
    for (int ordinal = 0; ordinal < WIRE_DEVICES; ordinal++) {
        pools[ordinal].in_use = (struct counter){.name = METRIC_JAX_IN_USE, .device = ordinal};
        pools[ordinal].peak = (struct counter){.name = METRIC_JAX_PEAK, .device = ordinal};
        pools[ordinal].reserved = (struct counter){.name = METRIC_JAX_RESERVED, .device = ordinal};
        pools[ordinal].limit = (struct counter){.name = METRIC_JAX_LIMIT, .device = ordinal};
    }
}

int pjrt_device_ordinal(void *device) {
    struct pjrt_query id;
    return pjrt_ask(PJRT_DEVICE_ORDINAL, device, &id) && id.number >= 0 && id.number < WIRE_DEVICES ? id.number : -1;
}

// The "platform" allocator has no statistics, and is not asked again. The others leave some unset.
static void read_pool(void *device, struct pool *pool, struct pjrt_statistics *figures) {
    struct pjrt_query answer;
    if (!pjrt_ask(PJRT_DEVICE_STATISTICS, device, &answer)) {
        pool->due_nanoseconds = UINT64_MAX;
        return;
    }
    *figures = answer.statistics;
    counter_set(&pool->in_use, figures->in_use);
    if (figures->peak.is_set) counter_set(&pool->peak, figures->peak.value);
    if (figures->pool.is_set) counter_set(&pool->reserved, figures->pool.value);
    if (figures->limit.is_set) {
        counter_set(&pool->limit, figures->limit.value);
        atomic_store_explicit(&pool->limit_bytes, figures->limit.value, memory_order_relaxed);
    }
}

void pjrt_pool_sample(void *device, int ordinal) {
    if (ordinal < 0) return;
    struct pool *pool = &pools[ordinal];
    uint64_t now = now_nanoseconds();
    if (now < atomic_load_explicit(&pool->due_nanoseconds, memory_order_relaxed)) return;
    atomic_store_explicit(&pool->due_nanoseconds, now + SAMPLE_NANOSECONDS, memory_order_relaxed);
    read_pool(device, pool, &(struct pjrt_statistics){0});
}

bool pjrt_pool_could_hold(int ordinal, int64_t bytes) {
    int64_t limit = ordinal < 0 ? 0 : atomic_load_explicit(&pools[ordinal].limit_bytes, memory_order_relaxed);
    return limit <= 0 || bytes <= limit;
}

void pjrt_devices_add(void *client) {
    struct pjrt_query devices;
    if (!pjrt_ask(PJRT_CLIENT_DEVICES, client, &devices)) return;
    for (size_t i = 0; i < devices.list.count; i++) {
        int ordinal = pjrt_device_ordinal(devices.list.items[i]);
        if (ordinal < 0) continue;
        atomic_store(&pools[ordinal].device, devices.list.items[i]);
        pools[ordinal].due_nanoseconds = 0;
        read_pool(devices.list.items[i], &pools[ordinal], &(struct pjrt_statistics){0});
    }
}

void pjrt_devices_remove(void *client) {
    struct pjrt_query devices;
    if (!pjrt_ask(PJRT_CLIENT_DEVICES, client, &devices)) return;
    for (size_t i = 0; i < devices.list.count; i++) {
        void *device = devices.list.items[i];
        int ordinal = pjrt_device_ordinal(device);
        if (ordinal >= 0 && atomic_compare_exchange_strong(&pools[ordinal].device, &device, NULL))
            counter_set(&pools[ordinal].in_use, 0);
    }
}

void pjrt_pool_report_failure(int ordinal, uint64_t bytes, uint32_t site) {
    struct event event = {.kind = EVENT_POOL_OOM, .name = JAX_POOL, .device = -1, .bytes = bytes, .site = site};
    // An error that names no device is put down to the fullest.
    for (int candidate = 0; candidate < WIRE_DEVICES; candidate++) {
        void *device = atomic_load(&pools[candidate].device);
        if (!device || (ordinal >= 0 && candidate != ordinal)) continue;
        struct pjrt_statistics figures = {0};
        read_pool(device, &pools[candidate], &figures);
        if (event.device >= 0 && figures.in_use <= event.code) continue;
        event.device = candidate;
        event.code = figures.in_use;
        event.target = figures.pool.is_set ? figures.pool.value : 0;
    }
    if (!hook_enter()) return;
    cuda_report_oom(event);
    hook_leave();
}
