// slow: a rank that the others wait for, steps that take ever longer, or a GPU that is held back.
#include <stdlib.h>

#include "rules/slow/slow.h"

enum { MOST_PROFILED = 16 };

static void check(const struct rule_context *context) {
    double least = context->options.live ? SLOW_LEAST_LIVE_SECONDS : SLOW_LEAST_SECONDS;
    steady_list list = steady_processes(context->model, chosen_window(context));
    find_straggler(context->verdict, least);
    for (size_t i = 0; i < list.count && i < MOST_PROFILED && !find_slowdown(context, &list.items[i], least); i++)
        continue;
    find_throttling(context, &list, least);
    free(list.items);
}

const struct rule SLOW_RULE = {"slow", "straggler slowdown throttled", check};
