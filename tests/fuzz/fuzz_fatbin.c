// The contents of a .nv_fatbin section.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "probe/gpu/fatbin.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static FILE *file;
    if (!file) file = tmpfile();
    if (!file || pwrite(fileno(file), data, size, 0) != (ssize_t)size) abort();
    struct architectures found = {0};
    struct buffer text = {0};
    bool any = fatbin_read_section(fileno(file), 0, size, &found);
    architectures_text(&text, &found);
    if (any != (text.length > 0)) abort();
    buffer_free(&text);
    return 0;
}
