// Recorded mappings by address range, since any part of one, or several at once, may be unmapped.
// Use these between hook_enter and hook_leave.
#pragma once
#include "preload/core/session.h"

struct range {
    uintptr_t start, end;
    uint32_t site;
    uint32_t factor : 31; // how many like mappings it stands for
    uint32_t is_arena : 1;
};

void ranges_add(struct range range); // in place of whatever it overlaps
// Gives the highest range that was cut, whole, or all zeros.
struct range ranges_remove(uintptr_t start, uintptr_t end);
size_t ranges_count(void);
