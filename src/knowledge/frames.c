#include "knowledge/frames.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "knowledge/frameworks.h"

static const struct {
    const char *call;
    tag_set tags;
} BUILT_INS[] = {
    {"input(", TAG(READS_LINE)},    {".acquire(", TAG(LOCK)},  {"sleep(", TAG(SLEEP)},
    {".query(", TAG(GPU_WAIT)},     {"waitKey(", TAG(WINDOW)}, {"block_until_ready(", TAG(GPU_WAIT)},
    {"gc.collect(", TAG(COLLECTS)},
};

// The first letter settles most, and costs far less than fnmatch.
static bool is_named(const char *name, const char *pattern) {
    return (*pattern == '*' || *pattern == *name) && fnmatch(pattern, name, 0) == 0;
}

static bool matches(const struct frame *frame, const struct frame_pattern *pattern) {
    if (pattern->function && !is_named(or_empty(frame->function), pattern->function)) return false;
    if (!pattern->path) return true;
    if (strchr(pattern->path, '*')) return !frame->is_python && is_named(path_name(frame->module), pattern->path);
    return text_has(frame->file, pattern->path) || text_has(frame->module, pattern->path);
}

static tag_set tags_among(const struct frame_pattern *pattern, const struct frame *frame, tag_set wanted) {
    tag_set tags = 0;
    for (; pattern->tags; pattern++)
        if ((pattern->tags & wanted) && matches(frame, pattern)) tags |= pattern->tags & wanted;
    return tags;
}

tag_set frame_tags(const struct frame *frame, tag_set wanted) {
    if (frame->is_user) return 0;
    tag_set tags = 0;
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) tags |= tags_among(FRAMEWORKS[i]->frames, frame, wanted);
    for (size_t i = 0; OTHER_FRAMES[i]; i++) tags |= tags_among(OTHER_FRAMES[i], frame, wanted);
    return tags;
}

tag_set line_tags(const char *source, tag_set wanted) {
    tag_set tags = 0;
    for (size_t i = 0; i < COUNT_OF(BUILT_INS); i++) {
        const char *found = strstr(or_empty(source), BUILT_INS[i].call);
        if (found && (found == source || found[-1] != '_')) tags |= BUILT_INS[i].tags;
    }
    return tags & wanted;
}
