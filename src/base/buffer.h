// Growing text or bytes, always followed by a NUL. All zeros is an empty buffer.
#pragma once
#include <stddef.h>

struct buffer {
    char *data;
    size_t length, capacity;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *buffer_text(const struct buffer *buffer); // "" when empty
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
