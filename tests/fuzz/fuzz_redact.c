// Command lines and source lines, which come from the job.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "probe/source/redact.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    struct buffer out = {0};
    redact_command(&out, (const char *)data, size);
    redact_text(&out, text);
    redact_source(&out, text);
    if (strlen(buffer_text(&out)) != out.length) abort();
    buffer_free(&out);
    free(text);
    return 0;
}
