#include "finding/stacks.h"

#include <stdlib.h>

void stack_listing_free(struct stack_listing *listing) {
    for (size_t i = 0; i < listing->stacks.count; i++) free(listing->stacks.items[i].owners.items);
    free(listing->stacks.items);
    map_free(&listing->places);
    verdict_free(&listing->words);
}
