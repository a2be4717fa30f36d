// Values that jansson would otherwise refuse.
#pragma once
#include <jansson.h>
#include <stdio.h>

#include "base/frame.h"

json_t *json_of_text(const char *text);           // NULL is null; invalid UTF-8 is repaired
json_t *json_of_number(double number);            // NAN and the infinities are null; a whole number has no ".0"
json_t *json_of_frame(const struct frame *frame); // NULL gives the same keys, all null
void json_set(json_t *object, const char *key, json_t *value); // takes the value; repairs the key

// Prints the value and releases it. The output is ASCII, so it is safe on a terminal.
void json_print(FILE *out, json_t *value, bool indented);
