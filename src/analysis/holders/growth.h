// Which variables keep what a leak piles up.
#pragma once
#include "analysis/leaks/leak.h"

enum { MOST_KEEPERS = 16 };

// A holder as two reads of the heap show it.
struct keeper {
    const struct holder *holder;
    enum resource resource;
    double time;               // of the later read
    double items, items_grown; // NAN unless it is a container
    double amount, grown;      // of the resource
    bool is_bounded;           // it is filling up towards a limit, with items of a steady size
};

struct keepers {
    struct keeper list[MOST_KEEPERS]; // the one that grew most first
    size_t count;
    double seconds, expected; // between the reads, and the leak's growth meanwhile; the second is NAN for a count
    bool was_read;            // at times that could have shown a holder
};

bool leak_may_have_holder(const struct leak_part *part); // false for threads, processes and copied pages
struct keepers keepers_of(const struct model *model, const struct leak *leak);
