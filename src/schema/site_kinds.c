#include "schema/site_kinds.h"

#define X(constant, name, plural, role) {name, plural},
static const struct { const char *name, *plural; } WORDS[] = {SITE_KINDS(X)};
#undef X

const char *site_kind_name(enum site_kind kind) {
    return (unsigned)kind < SITE_KIND_COUNT ? WORDS[kind].name : "unknown";
}

const char *site_kind_plural(enum site_kind kind) {
    return (unsigned)kind < SITE_KIND_COUNT ? WORDS[kind].plural : "unknown";
}
