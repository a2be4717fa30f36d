// Text from a job may be any bytes. These make it safe to show.
#pragma once
#include <stdint.h>

#include "base/buffer.h"

enum { NOT_UTF8 = 0x110000 };

// Reads one character and moves past it. A byte that starts no valid sequence gives NOT_UTF8; the end gives 0 and
// stays.
uint32_t utf8_next(const char **text);

// Appends the text with control codes, line separators, bidi controls and invalid UTF-8 spelt out, as in "\n", "\x1b"
// and "\u202e". NULL adds nothing.
void printable_add(struct buffer *buffer, const char *text);

// Appends the text with each invalid byte replaced by U+FFFD, for formats that have their own escapes.
void utf8_add(struct buffer *buffer, const char *text);

// The columns that a character takes on a terminal.
int character_width(uint32_t code);
