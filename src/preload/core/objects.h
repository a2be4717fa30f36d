// Live objects by handle or address, each charged to a site. Use these between hook_enter and hook_leave.
// Remove an object before the real call frees it: afterwards another thread may already have been given its key.
#pragma once
#include "preload/core/session.h"
#include "schema/objects.h"

// Replaces any object with the same key. Past WIRE_OBJECTS it is counted as dropped, and the result is false.
bool object_add(struct object object);
// The table seldom stays in the processor's cache. Call this before a stack is taken, which then hides the wait.
void object_expect(enum object_space space, uint64_t key);
bool object_find(enum object_space space, uint64_t key, struct object *found);
void object_hold(enum object_space space, uint64_t key);
// Gives up one reference, and removes the object with the last. `removed` may be NULL.
bool object_remove(enum object_space space, uint64_t key, struct object *removed);
// Undoes object_remove, when the real call failed.
void object_restore(struct object removed);
void object_resize(enum object_space space, uint64_t key, int64_t bytes);
void objects_remove_owned(uint64_t owner);
