#include "knowledge/classes.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/strings.h"

#define X(name) name##_CLASSES,
static const struct known_class *const CLASSES[] = {EACH_WITH_CLASSES(X)};
#undef X
#define X(name) name##_ADVICE,
static const struct holder_advice *const ADVICE[] = {EACH_WITH_CLASSES(X)};
#undef X

static const char *const FORM_NAMES[FORM_COUNT] = {NULL, "graphs", "views", "exceptions", "garbage"};

const char *holder_form_name(enum holder_form form) {
    return FORM_NAMES[form];
}

enum holder_form holder_form_named(const char *name) {
    for (enum holder_form form = 0; form < FORM_COUNT; form++)
        if (text_is(name, FORM_NAMES[form])) return form;
    return FORM_PLAIN;
}

static const struct known_class *class_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(CLASSES); i++)
        for (const struct known_class *known = CLASSES[i]; known->name; known++)
            if (*known->name == *name && fnmatch(known->name, name, 0) == 0) return known;
    return NULL;
}

const char *class_short_name(const char *name) {
    return strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
}

static bool next_class(const char **classes, char *name, size_t size) {
    if (!*classes || !**classes) return false;
    size_t length = strcspn(*classes, " ");
    snprintf(name, size, "%.*s", (int)length, *classes);
    *classes += length + strspn(*classes + length, " ");
    return true;
}

bool classes_include(const char *classes, const char *pattern) {
    for (char name[256]; next_class(&classes, name, sizeof name);)
        if (fnmatch(pattern, name, 0) == 0) return true;
    return false;
}

static void inherit(struct known_class *known, const struct known_class *base) {
    if (!base) return;
    if (!known->kind) known->kind = base->kind;
    if (!known->role) known->role = base->role;
    if (!known->plural) known->plural = base->plural;
    if (!known->namespaces[0])
        memcpy((void *)known->namespaces, (const void *)base->namespaces, sizeof base->namespaces);
    if (!known->borrowed) known->borrowed = base->borrowed;
    if (!known->limit_name)
        known->limit = base->limit, known->stored = base->stored, known->level = base->level,
        known->limit_name = base->limit_name;
}

struct known_class known_of_classes(const char *classes) {
    struct known_class known = {0};
    for (char name[256]; next_class(&classes, name, sizeof name);) inherit(&known, class_named(name));
    return known;
}

const struct holder_advice *advice_at(size_t index) {
    for (size_t i = 0; i < COUNT_OF(ADVICE); i++)
        for (const struct holder_advice *advice = ADVICE[i]; advice->fix; advice++)
            if (!index--) return advice;
    return NULL;
}
