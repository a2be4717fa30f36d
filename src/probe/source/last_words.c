#include "probe/source/last_words.h"

#include <limits.h>
#include <stdlib.h>

#include "base/strings.h"
#include "knowledge/errors.h"

void find_abort_message(char *text, struct buffer *message) {
    const char *last = NULL, *marked = NULL, *next = NULL;
    for (char *line; (line = strsep(&text, "\n\r"));) {
        if (!line[strspn(line, " \t")]) continue;
        if (marked && last == marked) next = line;
        if (error_means(NULL, line, ERROR_LAST_WORDS)) marked = line, next = NULL;
        last = line;
    }
    buffer_add_text(message, or_empty(marked ? marked : last));
    // C++ and Rust put the reason on the next line.
    bool goes_on = next && (text_starts(next, "  what():") || text_ends(marked, ":"));
    if (goes_on) buffer_printf(message, " %s", next + strspn(next, " "));
}

// FILE:LINE: FUNCTION: block: [0,0,0], thread: [0,0,0] Assertion `CONDITION` failed.
// A progress bar leaves its line open, and may stand before that.
static bool read_assert(char *line, struct device_assert *found) {
    static const char ASSERTION[] = "] Assertion `";
    char *block = strstr(line, ": block: ["), *condition = block ? strstr(block, ASSERTION) : NULL;
    char *end = condition ? strstr(condition + strlen(ASSERTION), "` failed.") : NULL;
    if (!end) return false;
    *block = *end = '\0';
    char *colon = NULL;
    for (char *at = line; (at = strchr(at, ':')); at++) {
        size_t digits = strspn(at + 1, "0123456789");
        if (digits && text_starts(at + 1 + digits, ": ")) colon = at;
    }
    char *function, *file = colon;
    long number = colon ? strtol(colon + 1, &function, 10) : 0;
    if (number <= 0 || number > INT_MAX) return false;
    *colon = '\0';
    while (file > line && file[-1] != ' ' && file[-1] != ']') file--;
    *found = (struct device_assert){file, function + 2, condition + strlen(ASSERTION), (int)number};
    return true;
}

bool find_device_assert(char *text, struct device_assert *found) {
    bool has_one = false;
    for (char *line; (line = strsep(&text, "\n\r"));) has_one |= read_assert(line, found);
    return has_one;
}
