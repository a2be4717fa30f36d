#include "knowledge/frames.h"

#include "base/alloc.h"

static const struct frame_pattern PATTERNS[] = {
    {"/torch/nn/modules/module.py", "_call_impl", TAG(FORWARD)},
    {"/torch/_tensor.py", "backward", TAG(BACKWARD)},
    {"/torch/autograd/__init__.py", "backward", TAG(BACKWARD)},
    {"/torch/autograd/function.py", "apply", TAG(FORWARD)},
    {"/torch/optim/", "step", TAG(OPTIMIZER)},
    {"/torch/optim/optimizer.py", "wrapper", TAG(OPTIMIZER)},
    {"/torch/nn/utils/clip_grad.py", NULL, TAG(OPTIMIZER)},
    {"<frozen importlib", NULL, TAG(IMPORT)},
};

static bool is_named(const char *function, const char *pattern) {
    size_t length = strlen(pattern);
    return pattern[length - 1] == '*' ? strncmp(or_empty(function), pattern, length - 1) == 0
                                      : text_is(function, pattern);
}

static bool matches(const struct frame *frame, const struct frame_pattern *pattern) {
    if (pattern->function && !is_named(frame->function, pattern->function)) return false;
    return !pattern->path || text_has(frame->file, pattern->path) || text_has(frame->module, pattern->path);
}

tag_set frame_tags(const struct frame *frame, tag_set wanted) {
    tag_set tags = 0;
    for (size_t i = 0; i < COUNT_OF(PATTERNS) && !frame->is_user; i++)
        if ((PATTERNS[i].tags & wanted) && matches(frame, &PATTERNS[i])) tags |= PATTERNS[i].tags & wanted;
    return tags;
}
