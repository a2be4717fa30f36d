// The job's source files, which are read for the loop around a sleep.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "probe/source/loop_source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    for (int line = 0; line < 8; line++)
        if (loop_in_text(text, line).kind != LOOP_NONE && !strstr(text, "for") && !strstr(text, "while") &&
            !strstr(text, "do"))
            abort();
    line_may_pause(text);
    free(text);
    return 0;
}
