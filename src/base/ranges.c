#include "base/ranges.h"

#include <stdlib.h>
#include <string.h>

static int by_number(const void *a, const void *b) {
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

void numbers_sort(number_list *numbers) {
    if (numbers->count) qsort(numbers->items, numbers->count, sizeof *numbers->items, by_number);
}

void range_add(struct buffer *text, int first, int last) {
    if (first > last) return;
    buffer_printf(text, "%s%d", text->length ? "," : "", first);
    if (last > first) buffer_printf(text, "-%d", last);
}

const char *ranges_text(struct arena *arena, number_list *numbers) {
    struct buffer text = {0};
    numbers_sort(numbers);
    for (size_t first = 0, last = 0; first < numbers->count; first = ++last) {
        while (last + 1 < numbers->count && (long)numbers->items[last + 1] - numbers->items[last] <= 1) last++;
        range_add(&text, numbers->items[first], numbers->items[last]);
    }
    const char *kept = arena_strdup(arena, text.data);
    buffer_free(&text);
    return kept;
}

const char *ranks_text(struct arena *arena, number_list *ranks) {
    const char *ranges = ranges_text(arena, ranks);
    return ranges ? arena_printf(arena, "rank%s %s", strpbrk(ranges, ",-") ? "s" : "", ranges) : "no rank";
}
