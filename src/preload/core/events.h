// Events, facts and counters for the supervisor. The recording's names_*.h headers say what each name means.
// Use these between hook_enter and hook_leave; counter_add and counter_set may be used anywhere.
#pragma once
#include "preload/core/session.h"

struct event {
    const char *kind, *name, *text; // cut to fit struct wire_event
    uint32_t site;                  // for its stack: site_here(SITE_CALL, -1, BOTH_STACKS)
    int device;                     // a CUDA ordinal, or -1
    int64_t code, target;
    uint64_t bytes;
    int64_t free_bytes, total_bytes;
    bool with_holdings; // keeps a copy of every site's totals
};

// The newest WIRE_EVENTS events wait for the supervisor, so send only what is rare.
void report_event(const struct event *event);
void report_fact(const char *key, const char *value); // sending a key again replaces its value

// Declare one as a static: {.name = "jax.compilations", .device = -1}. It starts from 0 again in a forked child.
struct counter {
    const char *name;
    int device;
    _Atomic int64_t *_Atomic cell;
};

void counter_add(struct counter *counter, int64_t amount);
void counter_set(struct counter *counter, int64_t value);

wire_string string_intern(const char *text); // 0 when the table is full
wire_string string_intern_locked(const char *text);
