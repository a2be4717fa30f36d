// A loop that sleeps is polling if it was seen to ask the same thing again and again, and to do nothing else.
#include "analysis/waits/waits.h"
#include "schema/names_waits.h"

enum { LEAST_RUNS = 3 };

void find_repeated_check(const struct wait_snapshot *snapshot, struct waiter *wait) {
    int64_t thread = wait->task ? wait->process->row.pid : wait->activity->thread;
    for (size_t i = 0; i < wait->process->events.count; i++) {
        const struct row_event *event = wait->process->events.items[i];
        if (event->time > snapshot->period.from && event->time < snapshot->period.to + 1 && event->bytes &&
            event->target == thread && text_is(event->kind, EVENT_REPEATED_CHECK))
            wait->check = event;
    }
}

const struct process *repeated_command(const struct wait_snapshot *snapshot, const struct process *parent) {
    const struct process *last = NULL;
    int runs = 0;
    for (size_t i = 0; i < snapshot->model->processes.count; i++) {
        const struct process *child = snapshot->model->processes.items[i];
        if (child->row.parent != parent->row.id || child->row.started < snapshot->period.from ||
            !(child->row.ended <= snapshot->period.to) || text_is(child->row.name, "sleep"))
            continue;
        if (child->row.exit_code <= 0 || (last && !text_is(last->row.command, child->row.command))) return NULL;
        last = child;
        runs++;
    }
    return runs >= LEAST_RUNS ? last : NULL;
}

// A service looks at its inbox or at a file's age for ever, and a monitor reads the kernel's files.
static bool shows_waiting(const struct row_event *check) {
    static const char *const KERNEL_FILES[] = {"/proc/", "/sys/", "/dev/"};
    for (size_t i = 0; i < COUNT_OF(KERNEL_FILES); i++)
        if (text_starts(check->text, KERNEL_FILES[i]) && !text_starts(check->text, "/dev/shm/")) return false;
    return check->code || text_is(check->name, CHECK_READS);
}

// A loop that goes through a range or a list may be working, with a look for a stop file at each turn.
bool is_polling(const struct wait_snapshot *snapshot, const struct waiter *wait) {
    if (loops_turned(wait->process, later_half(snapshot->period))) return false;
    return (wait->check && shows_waiting(wait->check)) ||
           (wait->activity->is_main && repeated_command(snapshot, wait->process));
}
