// Named files in shared memory, such as those in /dev/shm. They take memory until they are unlinked, mapped or not.
#pragma once
#include "preload/core/session.h"

// The process has mapped this file at this site. Use it between hook_enter and hook_leave.
void segments_note(int file, uint32_t site);
