#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void (*on_out_of_memory)(void);

static void *checked(void *memory) {
    if (memory) return memory;
    if (on_out_of_memory) on_out_of_memory();
    fputs("gpuwhy: out of memory\n", stderr);
    _exit(125);
}

void *xcalloc(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) return checked(NULL);
    return checked(realloc(memory, bytes ? bytes : 1));
}

char *xstrdup(const char *text) {
    return text ? checked(strdup(text)) : NULL;
}

char *xprintf(const char *format, ...) {
    va_list arguments;
    char *text;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *list_grow(void *items, size_t count, size_t *capacity, size_t size) {
    if (count == *capacity) {
        *capacity = count + count / 2 + 4;
        items = xrealloc(items, *capacity, size);
    }
    memset((char *)items + count * size, 0, size);
    return items;
}
