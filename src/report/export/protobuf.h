// The two kinds of protocol buffer field that a pprof profile uses.
#pragma once
#include <stdint.h>

#include "base/buffer.h"

void protobuf_number(struct buffer *message, int field, uint64_t number);
// Adds a string or an inner message, and releases it.
void protobuf_take(struct buffer *message, int field, struct buffer *content);
