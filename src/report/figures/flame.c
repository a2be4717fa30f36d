#include "report/figures/flame.h"

#include <stdlib.h>

#include "base/map.h"

static void link_in_order(flame *tree, size_t parent, size_t child) {
    size_t *place = &tree->items[parent].first_child;
    while (*place && tree->items[*place].seconds >= tree->items[child].seconds) place = &tree->items[*place].next;
    tree->items[child].next = *place;
    *place = child;
}

flame flame_of(const struct model *model, const struct process *process, int thread, struct span span) {
    const double least_share = 0.004;
    flame tree = {0};
    LIST(size_t) parents = {0};
    struct map places = {0};
    LIST_PUSH(&tree)->seconds = 0;
    *LIST_PUSH(&parents) = 0;
    for (size_t i = 0; i < process->activities.count; i++) {
        const struct row_activity *activity = process->activities.items[i];
        double seconds = activity->thread == thread ? activity_seconds_in(activity, span) : 0;
        if (!(seconds > 0)) continue;
        struct stack stack = model_stack(model, activity->stack);
        tree.items[0].seconds += seconds;
        for (size_t depth = stack.count, at = 0; depth--;) {
            uint64_t key = hash_number(sampled_line_key(stack.frames[depth]), at);
            if (!map_get(&places, key)) {
                map_set(&places, key, tree.count);
                LIST_PUSH(&tree)->frame = stack.frames[depth];
                *LIST_PUSH(&parents) = at;
            }
            tree.items[at = map_get(&places, key)].seconds += seconds;
        }
    }
    for (size_t i = 1; i < tree.count; i++)
        if (tree.items[i].seconds >= least_share * tree.items[0].seconds) link_in_order(&tree, parents.items[i], i);
    free(parents.items);
    map_free(&places);
    return tree;
}
