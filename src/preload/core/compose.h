// Builds short texts without stdio. `text` holds a string already, and what does not fit is left off.
#pragma once
#include <stdint.h>
#include <string.h>

static inline void compose(char *text, size_t capacity, const char *more) {
    size_t length = strlen(text), added = strnlen(more, capacity - length - 1);
    memcpy(text + length, more, added);
    text[length + added] = '\0';
}

static inline void compose_number(char *text, size_t capacity, uint32_t number) {
    char digits[11] = "", *first = digits + sizeof digits - 1;
    do *--first = (char)('0' + number % 10);
    while (number /= 10);
    compose(text, capacity, first);
}
