// Finds which of a running Python process's variables keep its memory, without stopping it or running code in it.
// It learns names, types and sizes, and never values. A heap that is torn or hostile gives fewer holders.
#pragma once
#include <stdatomic.h>

#include "base/alloc.h"
#include "base/arena.h"
#include "base/map.h"
#include "knowledge/classes.h"
#include "probe/heap/pages.h"

// The first four are in bytes, and the others are counts.
enum resource {
    RESOURCE_HOST,
    RESOURCE_GPU,
    RESOURCE_SHARED,
    RESOURCE_PINNED,
    RESOURCE_DESCRIPTORS,
    RESOURCE_HANDLES, // the GPU driver's objects
    RESOURCE_UNSIZED, // objects of CLASS_UNSIZED
    RESOURCE_COUNT
};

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
    double items; // NAN unless it is a container
    double amounts[RESOURCE_COUNT];
};

enum { HOLDER_SITES = 6 };

struct heap_holder {
    uint64_t key; // the same in every read
    uint64_t parent_key;
    const char *path, *type, *classes, *contents;
    const char *variable;        // with which the path starts
    const char *file, *function; // where that lives; the function is NULL for a module that is not running
    int line;
    enum holder_form form;
    bool is_global, is_aliased;           // another variable refers to some of its buffers
    double limit;                         // the most items that it can have; NAN for none
    struct holder_figures now, last_time; // with all that it leads to
    struct site_share {
        uint32_t site;
        enum resource resource;
        double amount;
    } sites[HOLDER_SITES]; // the largest first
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
    struct heap_history *history; // is brought up to date
    bool is_dying;                // of an exception, whose traceback has what its frames were
    double grown[RESOURCE_COUNT]; // since the last read. If variables do not explain it, garbage is looked for
    double most_seconds;          // of CPU time
    const atomic_bool *is_cancelled;
};

struct heap_reading {
    LIST(struct heap_holder) holders; // each after the one that leads to it
    double objects;
    bool is_whole; // no limit cut it short, and the process outlived it
    struct arena arena;
};

struct heap_reading heap_read(const struct heap_request *request);
void heap_reading_free(struct heap_reading *reading);
void heap_history_free(struct heap_history *history);
