// Keeps secrets out of recordings. A secret is known by its name (--token, API_KEY=), by its place (in a URL, after
// "Bearer") or by its shape (hf_..., ghp_...), and becomes "***". Where in doubt, it masks.
#pragma once
#include "base/buffer.h"

// Appends arguments, each ended by a NUL as in /proc/PID/cmdline, as one shell-quoted line with secrets masked.
void redact_command(struct buffer *out, const char *arguments, size_t length);
// Appends free text, such as a shell command or a URL, with secrets masked.
void redact_text(struct buffer *out, const char *text);
// Likewise for a line of a program. If it names a secret anywhere, every quoted text on it is taken for one.
void redact_source(struct buffer *out, const char *text);
