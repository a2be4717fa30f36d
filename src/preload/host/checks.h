// Tells a loop that polls from one that works: it asks the same again and again, and says nothing new.
#pragma once
#include <errno.h>

#include "preload/host/next.h"

void note_check(const char *call, const char *subject, int error);
void note_output(const void *bytes, size_t length);

// After a call on a path. It passes the result on, and keeps errno.
static inline int checked_path(const char *call, const char *path, int result) {
    if (UNLIKELY(is_requested(REQUEST_CHECKS))) note_check(call, path, result < 0 ? errno : 0);
    return result;
}
