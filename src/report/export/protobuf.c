#include "report/export/protobuf.h"

enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };

static void add_varint(struct buffer *message, uint64_t number) {
    do {
        unsigned char byte = (unsigned char)((number & 0x7f) | (number > 0x7f ? 0x80 : 0));
        buffer_add(message, &byte, 1);
    } while (number >>= 7);
}

void protobuf_number(struct buffer *message, int field, uint64_t number) {
    add_varint(message, (uint64_t)field << 3 | WIRE_VARINT);
    add_varint(message, number);
}

void protobuf_take(struct buffer *message, int field, struct buffer *content) {
    add_varint(message, (uint64_t)field << 3 | WIRE_BYTES);
    add_varint(message, content->length);
    buffer_add(message, content->data, content->length);
    buffer_free(content);
}
