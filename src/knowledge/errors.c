#include "knowledge/errors.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/strings.h"

const char *class_without_module(const char *name) {
    const char *dot = strrchr(or_empty(name), '.');
    return dot ? dot + 1 : or_empty(name);
}

static bool fits(const char *pattern, const char *text) {
    return !pattern || fnmatch(pattern, text, 0) == 0;
}

bool error_means(const char *class_name, const char *message, enum error_meaning meaning) {
#define X(name) name##_ERRORS,
    static const struct error_pattern *const LISTS[] = {EACH_ERROR_LIST(X)};
#undef X
    for (size_t i = 0; i < COUNT_OF(LISTS); i++)
        for (const struct error_pattern *known = LISTS[i]; known->meaning; known++)
            if (known->meaning == meaning && fits(known->class_name, class_without_module(class_name)) &&
                fits(known->message, or_empty(message)))
                return true;
    return false;
}
