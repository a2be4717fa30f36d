// What a frame of someone else's code shows a thread to be doing. Analysis asks for these tags, never for names.
#pragma once
#include <stddef.h>

#include "base/frame.h"

typedef uint64_t tag_set;
#define TAG(name) ((tag_set)1 << TAG_##name)

enum frame_tag {
    TAG_FORWARD,   // a model's forward pass
    TAG_BACKWARD,  // its backward pass
    TAG_OPTIMIZER, // an update of its weights
    TAG_LOADS_MODEL,
    TAG_IMPORT,
    TAG_COMPILER,
    TAG_COUNT
};
_Static_assert(TAG_COUNT <= 64, "a set of tags must fit in a tag_set");

// Either part may be NULL, for any.
struct frame_pattern {
    const char *path;     // a part of its file's or its module's path
    const char *function; // the whole name, or its start if this ends in *
    tag_set tags;
};

// Those of the wanted tags that the frame has. The user's own frames have none, whatever they are called.
tag_set frame_tags(const struct frame *frame, tag_set wanted);
