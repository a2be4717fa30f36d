// Sets of whole numbers in few words: "0-3,7".
#pragma once
#include "base/alloc.h"
#include "base/arena.h"
#include "base/buffer.h"

typedef LIST(int) number_list;

void numbers_sort(number_list *numbers);
void range_add(struct buffer *text, int first, int last); // nothing, if it is empty
// Each sorts the list. The first gives NULL for an empty one.
const char *ranges_text(struct arena *arena, number_list *numbers);
const char *ranks_text(struct arena *arena, number_list *ranks); // "rank 3", "ranks 0-3"
