// The wording for what keeps memory.
#include "base/strings.h"
#include "base/units.h"
#include "knowledge/frameworks.h"
#include "report/phrases.h"

text_list phrase_kept_by(struct phrases *phrases, const struct finding *finding) {
    text_list list = {0};
    for (size_t i = 0; i < finding->kept_by.count; i++) {
        const struct kept_by *holder = &finding->kept_by.items[i];
        const char *text = phrase(phrases, "`%s`", holder->path);
        if (holder->scope && !text_is(holder->scope->function, "<module>"))
            text = phrase(phrases, "%s in %s (%s)", text, or_empty(holder->scope->function),
                          path_name(holder->scope->file));
        text = phrase(phrases, "%s, %s", text, holder->description);
        if (holder->bytes > 0) text = phrase(phrases, "%s: %s", text, bytes_text(holder->bytes).text);
        *LIST_PUSH(&list) = phrase(phrases, "%s, at %s", text, seconds_text(holder->time).text);
    }
    return list;
}

text_list phrase_parts(struct phrases *phrases, const ledger_rows *parts) {
    text_list list = {0};
    for (size_t i = 0; i < parts->count; i++)
        *LIST_PUSH(&list) = phrase(phrases, "%s %s", bytes_text(parts->items[i].bytes).text,
                                   phrase_ledger_row(phrases, &parts->items[i]));
    return list;
}

const char *phrase_library_frame(struct phrases *phrases, const struct finding *finding) {
    const struct frame *frame = library_frame_of(finding);
    return frame ? phrase_frame(phrases, frame) : "";
}

// A framework's own frames only pass a call on, and one or two frames of a library add nothing to the user's line.
const struct frame *library_frame_of(const struct finding *finding) {
    enum { LEAST_FRAMES = 3 };
    const struct location *location = &finding->location;
    const struct frame *innermost = NULL;
    size_t count = 0;
    if (!location->where || !location->where->is_user || !(finding->traits & (TRAIT_LEAK | TRAIT_OUT_OF_MEMORY)))
        return NULL;
    for (size_t i = 0; i < location->depth && &location->stack[i] != location->where; i++) {
        const struct frame *frame = &location->stack[i];
        bool tells = frame->is_python && text_has(frame->file, "-packages/");
        for (size_t f = 0; f < FRAMEWORK_COUNT; f++) tells &= !framework_has_file(FRAMEWORKS[f], frame->file);
        if (tells && !count++) innermost = frame;
    }
    return count >= LEAST_FRAMES ? innermost : NULL;
}
