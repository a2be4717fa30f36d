// Keeps secrets out of recordings.
#pragma once
#include "base/buffer.h"

// Appends arguments, each ended by a NUL as in /proc/PID/cmdline, as one shell-quoted line with secrets masked.
void redact_command(struct buffer *out, const char *arguments, size_t length);
// Appends free text, such as a line of source or a URL, with secrets masked.
void redact_text(struct buffer *out, const char *text);
