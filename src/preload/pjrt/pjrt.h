// What the parts of the JAX hooks share. All of these call the plugin, so use them outside hook_enter and hook_leave.
#pragma once
#include "preload/core/session.h"
#include "preload/pjrt/api.h"

// table.c: the plugin's own table, and whether it serves a CUDA client in a process that is being recorded.
struct pjrt_error *pjrt_call(enum pjrt_function_id function, void *arguments);
bool pjrt_watching(void);
// Asks about one object. False when the plugin lacks the function or returns an error.
bool pjrt_ask(enum pjrt_function_id function, void *object, struct pjrt_query *answer);
void pjrt_error_destroy(struct pjrt_error *error);

// pool.c: the allocator's figures.
void pjrt_devices_add(void *client);
void pjrt_devices_remove(void *client);
int pjrt_device_ordinal(void *device); // -1 when it has none that can be recorded
void pjrt_pool_sample(void *device, int ordinal);
// False for a size that no pool could have served, which only a failed program's output has.
bool pjrt_pool_could_hold(int ordinal, int64_t bytes);
// `ordinal` is -1 when the error names no device, and `site` 0 for the calling thread's stack.
void pjrt_pool_report_failure(int ordinal, uint64_t bytes, uint32_t site);

// errors.c. The first returns `error`, which may be NULL and stays the caller's.
struct pjrt_error *pjrt_check_call(struct pjrt_error *error);
void pjrt_note_success(uint32_t site);
pjrt_function pjrt_hook_event_error, pjrt_hook_event_await, pjrt_hook_buffer_to_host, pjrt_hook_on_ready;

// buffers.c
int64_t pjrt_buffer_bytes(void *buffer); // -1 unless it is in device memory
int pjrt_buffer_ordinal(void *buffer);   // and samples that device's pool
void pjrt_buffer_made(void *buffer);
void pjrt_buffer_forget(void *buffer);
bool pjrt_buffer_forget_if_donated(void *buffer);

// execute.c
pjrt_function pjrt_hook_execute, pjrt_hook_program_destroy;
