// What a loop that sleeps keeps asking the system. The hooks follow that only while they are asked to.
#include <math.h>

#include "base/clock.h"
#include "probe/source/redact.h"
#include "record/threads/state.h"
#include "schema/names_waits.h"

enum { LEAST_REPEATS = 2 };

static const struct watched_thread *thread_with_id(const struct watched_process *process, int tid) {
    for (size_t i = 0; i < process->threads.count; i++)
        if (process->threads.items[i].id.tid == tid) return &process->threads.items[i];
    return NULL;
}

bool has_failing_check(const struct watched_process *process) {
    const struct member *member = process->member;
    const struct wire_checker *checker = member->slot ? &member->slot->checkers[member->row.pid % WIRE_CHECKERS] : NULL;
    return checker && member->may_be_polling && checker->thread == member->row.pid && checker->repeats &&
           checker->error;
}

static void read_checker(struct threads *threads, struct watched_process *process, size_t index) {
    struct recorder *recorder = threads->recorder;
    struct wire_checker checker;
    memcpy(&checker, (const void *)&process->member->slot->checkers[index], sizeof checker);
    const struct watched_thread *thread = thread_with_id(process, checker.thread);
    double seconds = fmin(clock_monotonic() - (double)checker.novel_nanoseconds / 1e9,
                          thread ? recorder->now - thread->worked_at : 0);
    bool is_repeated = process->member->may_be_polling && !process->has_changed && checker.repeats >= LEAST_REPEATS &&
                       seconds >= recorder->stall_after / 3;
    uint32_t repeats = is_repeated ? checker.repeats : 0, sent = process->checks[index].repeats;
    if (repeats == sent || (repeats > sent && repeats < sent + sent / 4)) return;
    process->checks[index].repeats = repeats;
    checker.call[sizeof checker.call - 1] = checker.subject[sizeof checker.subject - 1] = '\0';
    struct buffer subject = {0};
    redact_text(&subject, checker.subject);
    struct row_event event = event_now(recorder, EVENT_REPEATED_CHECK, process->member->row.id);
    event.name = checker.call;
    event.text = buffer_text(&subject);
    event.target = checker.thread;
    event.code = checker.error;
    event.bytes = repeats;
    // One that has ended with the wait stays, as the evidence for that stall.
    if (process->member->may_be_polling) record_event_as(recorder, &process->checks[index].event, event);
    buffer_free(&subject);
}

void watch_checks(struct threads *threads, struct watched_process *process) {
    struct member *member = process->member;
    bool pauses = threads->recorder->now - process->child_slept_at < 1, was_asked = member->may_be_polling;
    for (size_t i = 0; i < process->threads.count; i++)
        pauses |= process->threads.items[i].seen.is_pause && (!i || process->threads.items[i].seen.in_user_code);
    member->may_be_polling = process->unmoved_sent > 0 && (pauses || was_asked);
    for (size_t i = 0; member->slot && was_asked && i < WIRE_CHECKERS; i++) {
        read_checker(threads, process, i);
        if (!member->may_be_polling) member->slot->checkers[i].thread = 0;
    }
}
