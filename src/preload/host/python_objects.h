// Python's small objects. They come out of arenas, and the line that happens to need a new arena is seldom the one
// whose objects survive. So while a process's arenas keep growing, the object allocator itself is sampled.
#pragma once
#include "preload/host/next.h"

bool python_holds(uintptr_t address); // in the interpreter's own code
bool python_is_arena(uintptr_t caller, size_t size);
// Call it after mapping an arena, outside hook_enter and hook_leave. The interpreter holds the GIL there.
void python_note_arena(void);
