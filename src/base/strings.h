// Tests on text that may be NULL, which counts as "".
#pragma once
#include <stdbool.h>
#include <string.h>

static inline const char *or_empty(const char *text) {
    return text ? text : "";
}

static inline bool text_is(const char *text, const char *other) {
    return strcmp(or_empty(text), or_empty(other)) == 0;
}

static inline bool text_has(const char *text, const char *part) {
    return strstr(or_empty(text), part) != NULL;
}

static inline bool text_has_any(const char *text, const char *const *parts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_has(text, parts[i])) return true;
    return false;
}

static inline bool text_starts(const char *text, const char *prefix) {
    return strncmp(or_empty(text), prefix, strlen(prefix)) == 0;
}

static inline bool text_ends(const char *text, const char *suffix) {
    size_t length = strlen(or_empty(text)), tail = strlen(suffix);
    return length >= tail && strcmp(or_empty(text) + length - tail, suffix) == 0;
}

static inline const char *path_name(const char *path) {
    const char *slash = strrchr(or_empty(path), '/');
    return slash ? slash + 1 : or_empty(path);
}
