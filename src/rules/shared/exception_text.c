#include "rules/shared/exception_text.h"

#include "knowledge/errors.h"

const char *exception_text(struct verdict *verdict, const struct row_event *event) {
    const char *message = or_empty(event->text);
    return verdict_text(verdict, "%s%s%.*s", class_without_module(event->name), *message ? ": " : "",
                        (int)strcspn(message, "\n"), message);
}
