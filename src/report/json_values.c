#include "report/json_values.h"

#include <math.h>
#include <stdlib.h>

#include "base/printable.h"

json_t *json_of_text(const char *text) {
    if (!text) return json_null();
    struct buffer valid = {0};
    utf8_add(&valid, text);
    json_t *value = json_string(buffer_text(&valid));
    buffer_free(&valid);
    return value;
}

json_t *json_of_number(double number) {
    if (!isfinite(number)) return json_null();
    return number == floor(number) && fabs(number) < 0x1p63 ? json_integer((json_int_t)number) : json_real(number);
}

json_t *json_of_frame(const struct frame *frame) {
    static const struct frame NOWHERE;
    if (!frame) frame = &NOWHERE;
    return json_pack("{so so so so so so sb sb}", "file", json_of_text(frame->file), "line",
                     json_of_number(frame->line ? frame->line : (double)NAN), "function", json_of_text(frame->function),
                     "source", json_of_text(frame->source), "module", json_of_text(frame->module), "offset",
                     json_of_number(frame->module ? (double)frame->offset : NAN), "is_python", frame->is_python,
                     "is_user", frame->is_user);
}

void json_set(json_t *object, const char *key, json_t *value) {
    struct buffer valid = {0};
    utf8_add(&valid, key);
    json_object_set_new(object, buffer_text(&valid), value);
    buffer_free(&valid);
}

void json_print(FILE *out, json_t *value, bool indented) {
    size_t flags = JSON_ENSURE_ASCII | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(15);
    json_dumpf(value, out, flags | (indented ? JSON_INDENT(2) : JSON_COMPACT));
    if (indented) fputc('\n', out);
    json_decref(value);
}
