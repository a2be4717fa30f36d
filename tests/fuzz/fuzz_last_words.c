// What the job prints as it fails: tracebacks, an abort's message and a kernel's assertion.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "probe/source/last_words.h"
#include "probe/source/traceback.h"

static void check(const struct printed_exception *exception) {
    if (!exception) return;
    if (!exception->class_name || !*exception->class_name || !exception->frames.count) abort();
    for (size_t i = 0; i < exception->frames.count; i++) {
        const struct printed_frame *frame = &exception->frames.items[i];
        if (frame->line < 0 || strchr(frame->file, '\n') || strchr(frame->function, '\n')) abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct traceback traceback = traceback_parse((const char *)data, size);
    check(traceback.own);
    check(traceback.remote);
    check(traceback.earlier);
    traceback_free(&traceback);

    char *text = strndup((const char *)data, size);
    struct buffer message = {0};
    find_abort_message(text, &message);
    if (message.length > size) abort();
    buffer_free(&message);
    free(text);

    text = strndup((const char *)data, size);
    struct device_assert found;
    if (find_device_assert(text, &found) &&
        (found.line <= 0 || strlen(found.file) + strlen(found.function) + strlen(found.condition) > size))
        abort();
    free(text);
    return 0;
}
