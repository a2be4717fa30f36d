#include "probe/symbols/source.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/strings.h"
#include "probe/source/redact.h"

enum { LARGEST_FILE = 4 << 20, MOST_BYTES = 8 << 20, MOST_FILES = 1024, LONGEST_READ = 4096, LONGEST_QUOTED = 240 };

static const char *text_of(struct sources *sources, const char *path) {
    for (size_t i = 0; i < sources->files.count; i++)
        if (text_is(sources->files.items[i].path, path)) return buffer_text(&sources->files.items[i].text);
    if (sources->bytes > MOST_BYTES || sources->files.count >= MOST_FILES) sources_free(sources);
    struct source_file *file = LIST_PUSH(&sources->files);
    file->path = xstrdup(path);
    file_read_regular(&file->text, LARGEST_FILE, path);
    if (strlen(buffer_text(&file->text)) != file->text.length) buffer_free(&file->text);
    sources->bytes += file->text.length;
    return buffer_text(&file->text);
}

const char *sources_line(struct sources *sources, struct arena *arena, const char *path, int line) {
    if (line < 1 || !text_starts(path, "/") || text_starts(path, "/proc/") || text_starts(path, "/dev/fd/") ||
        text_starts(path, "/dev/std"))
        return NULL;
    const char *text = text_of(sources, path);
    for (int skipped = 1; skipped < line; skipped++) {
        text = strchr(text, '\n');
        if (!text) return NULL;
        text++;
    }
    size_t length = strcspn(text, "\r\n");
    if (!length) return NULL;

    // Masking comes before cutting, which could leave a secret unrecognisable.
    char *whole = xprintf("%.*s", length < LONGEST_READ ? (int)length : LONGEST_READ, text);
    struct buffer masked = {0};
    redact_source(&masked, whole);
    const char *shown = buffer_text(&masked);
    size_t kept = masked.length < LONGEST_QUOTED ? masked.length : LONGEST_QUOTED;
    while (kept && (shown[kept] & 0xC0) == 0x80) kept--; // not inside a UTF-8 character
    const char *result = arena_printf(arena, "%.*s%s", (int)kept, shown, kept < masked.length ? "..." : "");
    buffer_free(&masked);
    free(whole);
    return result;
}

void sources_free(struct sources *sources) {
    for (size_t i = 0; i < sources->files.count; i++) {
        free(sources->files.items[i].path);
        buffer_free(&sources->files.items[i].text);
    }
    free(sources->files.items);
    *sources = (struct sources){0};
}
