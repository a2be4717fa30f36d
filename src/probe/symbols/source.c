#include "probe/symbols/source.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/strings.h"
#include "probe/source/redact.h"

enum { LARGEST_FILE = 4 << 20, MOST_BYTES = 8 << 20, MOST_FILES = 1024, LONGEST_READ = 4096, LONGEST_QUOTED = 240 };

static const char *without_bom(const struct buffer *text) {
    static const char BOM[] = "\xEF\xBB\xBF";
    return buffer_text(text) + (text_starts(text->data, BOM) ? strlen(BOM) : 0);
}

static const struct source_file *known_file(const struct sources *sources, const char *path) {
    for (size_t i = 0; i < sources->files.count; i++)
        if (text_is(sources->files.items[i].path, path)) return &sources->files.items[i];
    return NULL;
}

static struct source_file *new_file(struct sources *sources, const char *path) {
    if (sources->bytes > MOST_BYTES || sources->files.count >= MOST_FILES) sources_free(sources);
    struct source_file *file = LIST_PUSH(&sources->files);
    file->path = xstrdup(path);
    return file;
}

static const struct source_file *file_of(struct sources *sources, const char *path) {
    const struct source_file *known = known_file(sources, path);
    if (known) return known;
    struct source_file *file = new_file(sources, path);
    file_read_regular(&file->text, LARGEST_FILE, path);
    if (strlen(buffer_text(&file->text)) != file->text.length) buffer_free(&file->text);
    sources->bytes += file->text.length;
    struct stat status;
    file->is_newer = stat(path, &status) == 0 &&
                     (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9 > sources->since;
    return file;
}

const char *sources_text(struct sources *sources, const char *path) {
    bool is_file = text_starts(path, "/") && !text_starts(path, "/proc/") && !text_starts(path, "/dev/fd/") &&
                   !text_starts(path, "/dev/std");
    const struct source_file *file = is_file ? file_of(sources, path) : known_file(sources, path);
    return file ? without_bom(&file->text) : NULL;
}

void sources_add(struct sources *sources, const char *name, const char *text) {
    buffer_add_text(&new_file(sources, name)->text, text);
    sources->bytes += strlen(text);
}

// The start of the line; `start` is set to that of the file.
static const char *find_line(struct sources *sources, const char *path, int line, const char **start) {
    const char *text = *start = sources_text(sources, path);
    if (line < 1 || !text) return NULL;
    for (int skipped = 1; skipped < line; skipped++) {
        text = strchr(text, '\n');
        if (!text) return NULL;
        text++;
    }
    return *text ? text : NULL;
}

static bool starts_with_keyword(const char *text, const char *keyword) {
    return text_starts(text, keyword) && strchr(" ({\r\n", text[strlen(keyword)]);
}

static bool opens_loop(const char *text) {
    return starts_with_keyword(text, "for") || starts_with_keyword(text, "while") || starts_with_keyword(text, "do") ||
           text_starts(text, "async for ");
}

static bool has_comprehension(const char *text) {
    size_t length = strcspn(text, "#\n");
    return memmem(text, length, " for ", strlen(" for ")) && memmem(text, length, " in ", strlen(" in "));
}

int sources_loops_around(struct sources *sources, const char *path, int line, int *starts, int capacity) {
    const char *start, *text = find_line(sources, path, line, &start);
    if (!text) return -1;
    int count = 0;
    if (has_comprehension(text) && !opens_loop(text + strspn(text, " \t"))) starts[count++] = line;
    for (size_t inner = SIZE_MAX; inner && line > 0 && count < capacity; line--) {
        size_t indent = strspn(text, " \t");
        const char *code = text + indent;
        if (indent < inner && !strchr("#/\r\n", *code)) {
            if (text_starts(code, "def ") || text_starts(code, "async def ")) break;
            if (opens_loop(code)) starts[count++] = line;
            inner = indent + (strchr(")]{", *code) != NULL); // the statement began on an earlier line at this depth
        }
        const char *before = text > start ? memrchr(start, '\n', (size_t)(text - 1 - start)) : NULL;
        text = before ? before + 1 : start;
    }
    return count;
}

const char *sources_line(struct sources *sources, struct arena *arena, const char *path, int line) {
    const char *start, *text = find_line(sources, path, line, &start);
    size_t length = text ? strcspn(text, "\r\n") : 0;
    if (!length) return NULL;

    // Masking comes before cutting, which could leave a secret unrecognisable.
    char *whole = xprintf("%.*s", length < LONGEST_READ ? (int)length : LONGEST_READ, text);
    struct buffer masked = {0};
    redact_source(&masked, whole);
    const char *shown = buffer_text(&masked);
    size_t kept = masked.length < LONGEST_QUOTED ? masked.length : LONGEST_QUOTED;
    while (kept && (shown[kept] & 0xC0) == 0x80) kept--; // not inside a UTF-8 character
    const char *result =
        arena_printf(arena, "%.*s%s%s", (int)kept, shown, kept < masked.length ? "..." : "",
                     file_of(sources, path)->is_newer ? "  [the file has changed since the job started]" : "");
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
    *sources = (struct sources){.since = sources->since};
}
