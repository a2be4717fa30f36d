#include "store/rows.h"

const char *site_kind_name(enum site_kind kind) {
#define X(constant, name) name,
    static const char *const NAMES[] = {SITE_KINDS(X)};
#undef X
    return (unsigned)kind < SITE_KIND_COUNT ? NAMES[kind] : "unknown";
}
