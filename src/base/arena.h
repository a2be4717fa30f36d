// Memory that is released all at once. All zeros is an empty arena.
#pragma once
#include <stdarg.h>
#include <stddef.h>

struct arena {
    struct arena_block *newest;
};

void *arena_alloc(struct arena *arena, size_t count, size_t size); // zeroed
char *arena_strdup(struct arena *arena, const char *text);         // NULL stays NULL
char *arena_printf(struct arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));
void arena_free(struct arena *arena);
