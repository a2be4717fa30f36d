// Where a job has steps, they are its progress.
#include <stdlib.h>

#include "analysis/waits/waits.h"

bool loops_turned(const struct process *process, struct span span) {
    for (size_t i = 0; i < process->loops.count; i++)
        if (series_increase(process->loops.items[i]->turns, span.from, span.to) > 0) return true;
    return false;
}

// The line that a stack has in the loop's function; 0 if it is not in that function.
static int line_in(struct stack stack, const struct frame *loop) {
    for (size_t i = 0; i < stack.count; i++)
        if (text_is(stack.frames[i]->function, loop->function) && text_is(stack.frames[i]->file, loop->file))
            return stack.frames[i]->line;
    return 0;
}

// The recording does not say where a loop of the user's ends, but it reaches as far as it was seen to while it turned.
static bool is_inside(const struct model *model, const struct waiter *wait, struct stage stage) {
    struct stack around = model_stack(model, stage.loop->row.stack);
    const struct frame *loop = around.count ? around.frames[0] : NULL;
    int line = loop ? line_in(wait->stack, loop) : 0;
    if (!line || !loop->is_user) return line;
    for (size_t i = 0; line >= loop->line && i < wait->process->activities.count; i++) {
        const struct row_activity *seen = wait->process->activities.items[i];
        // The row of a line that has every turn's time runs on into the stall.
        bool is_in_stage = seen->to > stage.from && (seen->to <= stage.to || seen->from < (stage.from + stage.to) / 2);
        if (is_in_stage && line_in(model_stack(model, seen->stack), loop) >= line) return true;
    }
    return false;
}

struct stage stopped_stage(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    const double turns_of_silence = 10;
    enum { LEAST_TURNS = 5 };
    stage_list stages = stages_of(snapshot->model, wait->process);
    struct stage found = {0};
    for (size_t i = 0; i < stages.count && !found.loop; i++) {
        struct stage stage = stages.items[i];
        double silence = snapshot->period.to - stage.to;
        if (stage.turns >= LEAST_TURNS && silence >= snapshot->stall_after * 3 / 4 &&
            silence >= turns_of_silence * (stage.to - stage.from) / stage.turns &&
            is_inside(snapshot->model, wait, stage))
            found = stage;
    }
    free(stages.items);
    return found;
}
