#include "verdict/steps.h"

#include <stdlib.h>

#include "analysis/growth.h"

enum { MOST_LISTED = 8 };
// A loop with less than both these shares, of the main loop's calls and of the run's time, is not worth a line.
static const double LEAST_SHARE_OF_CALLS = 0.02, LEAST_SHARE_OF_TIME = 0.1;

// Ranks run the same loops, and one loop may show at several depths.
static void add_loop(const struct rule_context *context, const struct stage *stage, bool is_stage) {
    struct verdict *verdict = context->verdict;
    struct stack stack = model_stack(context->model, stage->loop->row.stack);
    if (!stack.count || verdict->steps.count == MOST_LISTED) return;
    for (size_t i = 0; i < verdict->steps.count; i++) {
        const struct location *listed = &verdict->steps.items[i].location;
        if (frames_share_line(&listed->stack[0], stack.frames[0]) &&
            frames_share_line(listed->where, stack_where(stack)))
            return;
    }
    *LIST_PUSH(&verdict->steps) =
        (struct steps){locate(context, stage->loop->row.process, stage->loop->row.stack, NO_DEVICE),
                       stage->turns,
                       loop_turn_seconds(stage->loop),
                       stage->from,
                       stage->to,
                       is_stage};
}

// The rounds around the main loop, such as epochs, and the passes within it, such as an evaluation's.
static void add_relatives(const struct rule_context *context, const struct loop *main_loop) {
    const struct process *process = model_process(context->model, main_loop->row.process);
    for (size_t i = 0; i < process->loops.count; i++) {
        const struct loop *loop = process->loops.items[i];
        struct stage stage = stage_of_loop(context->model, loop);
        if (loop->row.id == main_loop->row.parent || (loop->row.parent == main_loop->row.id && loop->row.has_forward))
            add_loop(context, &stage, false);
    }
}

void list_steps(const struct rule_context *context) {
    const struct model *model = context->model;
    stage_list all = {0};
    enum clock_kind best = BY_SECONDS;
    for (size_t i = 0; i < model->processes.count; i++) {
        struct clocks clocks = clocks_of(model, model->processes.items[i], chosen_window(context));
        for (size_t j = 0; j < clocks.stages.count; j++) *LIST_PUSH(&all) = clocks.stages.items[j];
        if (clocks.list.items[0].kind < best) best = clocks.list.items[0].kind;
        clocks_free(&clocks);
    }
    context->verdict->clock = clock_name(best);
    stages_sort(&all);
    for (size_t i = 0; i < all.count; i++)
        if (!i || all.items[i].calls > LEAST_SHARE_OF_CALLS * all.items[0].calls ||
            loop_busy_seconds(all.items[i].loop) >= LEAST_SHARE_OF_TIME * model->duration)
            add_loop(context, &all.items[i], true);
    if (all.count) add_relatives(context, all.items[0].loop);
    free(all.items);
}
