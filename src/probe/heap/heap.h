// Finds which of a running Python process's variables keep its memory, without stopping it or running code in it.
// It learns names, types and sizes, and never values. A heap that is torn or hostile gives fewer holders.
#pragma once
#include <stdatomic.h>

#include "base/alloc.h"
#include "base/arena.h"
#include "base/map.h"
#include "knowledge/classes.h"
#include "probe/heap/pages.h"

// Something that the hooks saw being made, and that is still live.
struct live_block {
    double amount;
    uint32_t site;
    uint8_t resource;
    bool is_in_pool;
};

struct live_blocks {
    LIST(struct live_block) list;
    struct map numbers; // from an address or a handle, counting from 1
};

struct holder_figures {
    double items, limit; // NAN unless it is a container, and has a limit
    double amounts[RESOURCE_COUNT];
};

struct site_share {
    uint32_t site; // 0 when unknown
    enum resource resource;
    double amount;
};

enum { HOLDER_SITES = 8 };

struct heap_holder {
    uint64_t key; // the same in every read
    uint64_t parent_key;
    const char *path, *classes, *contents;
    const char *file, *function; // where its variable lives; the function is NULL for a module
    int line;                    // 0 for a module that is not running
    enum holder_form form;
    double objects, aliased_bytes;         // how many the path stands for, and what other variables lead to as well
    struct holder_figures now, last_time;  // with all that it leads to
    struct site_share sites[HOLDER_SITES]; // the largest first
};

// What one read of a process leaves for the next. All zeros is none.
struct heap_history {
    int reads;
    struct map places; // from a key, counting from 1
    LIST(struct holder_figures) figures;
    struct map named; // keys that were ever given as holders
    double totals[RESOURCE_COUNT];
};

struct heap_request {
    struct pages *pages;
    const struct python_layout *layout;
    const struct live_blocks *blocks;
    struct heap_history *history;      // is brought up to date
    bool is_dying;                     // of an exception, whose traceback has what its frames were
    double grown[RESOURCE_COUNT];      // since the last read. If variables do not explain it, garbage is looked for
    double most_seconds, most_objects; // the seconds are CPU time
    const atomic_bool *is_cancelled;
};

struct heap_reading {
    LIST(struct heap_holder) holders; // each after the one that leads to it
    double objects;
    bool is_whole;     // no limit cut it short, and the process outlived it
    bool is_too_large; // for the limits
    struct arena arena;
};

struct heap_reading heap_read(const struct heap_request *request);
void heap_reading_free(struct heap_reading *reading);
void heap_history_free(struct heap_history *history);
