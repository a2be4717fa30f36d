// Works back from the end of the job's first process. A failure is blamed only if the next can have come of it.
#include <math.h>
#include <signal.h>

#include "analysis/crashes/crashes.h"
#include "analysis/endings.h"
#include "analysis/stacks.h"
#include "schema/names_host.h"
#include "schema/names_threads.h"

// In seconds: for a process to act on another's death, for ranks to fail in turn, and for a launcher to end them all.
static const double AT_ONCE = 1, KNOCK_ON = 10, TEARDOWN = 45, SAME_TICK = 0.15;

// How much a failure says of its own cause.
enum weight { BARE_STATUS, LOST_PEER, OWN_FAULT };

static enum weight weight_of(const struct crash *crash) {
    if (crash->lost_peer) return LOST_PEER;
    return crash->kind == CRASH_EXIT && !crash->exception.own && !crash->no_room ? BARE_STATUS : OWN_FAULT;
}

static bool died_of(const struct crash *crash, int signal) {
    return crash->kind == CRASH_SIGNAL && crash->fault->code == signal;
}

// A process that loses its peer aborts at once, before the tick that finds the peer dead.
static double order_of(const struct crash *crash) {
    return crash->time + (died_of(crash, SIGABRT) ? SAME_TICK : 0);
}

static double gone_at(const struct crash *crash) {
    return crash->kind == CRASH_THREAD ? crash->time : fmax(crash->time, crash->process->row.ended);
}

// The job stood still from the one failure to the other, as when ranks wait for a timeout.
static bool stalled_between(const struct model *model, const struct crash *earlier, const struct crash *later) {
    const struct series *quiet = model_series(model, METRIC_QUIET_SECONDS, 0, NO_DEVICE);
    return series_high(quiet, later->time - KNOCK_ON, later->time) >= (later->time - earlier->time) / 2;
}

static bool has_ended_others(const struct process *launcher, double since) {
    const struct row_event *kill = last_event(launcher, EVENT_KILL);
    return kill && kill->time >= since - AT_ONCE;
}

bool looks_intended(const struct model *model, const struct crash *crash) {
    return (died_of(crash, SIGABRT) || died_of(crash, SIGILL)) && !job_failed_within(model, gone_at(crash), AT_ONCE) &&
           !last_event(crash->process, EVENT_ASSERT) && crash->time - crash->process->row.started < AT_ONCE;
}

// Programs run others to see whether they fail. They do not start workers for that, nor expect a signal.
static bool may_be_probe(const struct crash *crash) {
    return crash->kind == CRASH_EXIT || crash->exception.sighting == EXCEPTION_UNCAUGHT;
}

// What ran it had gone on, to its own work or to the next program, when something failed for another reason.
static bool was_got_over(const struct model *model, const crash_list *crashes, const struct crash *crash) {
    const struct process *parent = model_process(model, crash->process->row.parent);
    if (!parent || !may_be_probe(crash)) return false;
    for (const struct crash *later = crashes->items; later < crashes->items + crashes->count; later++) {
        const struct process *other = later->process;
        // A script's clean-up may fail too, but a Python program that raises for a status does so at once.
        bool was_raised =
            weight_of(later) == BARE_STATUS && other->row.parent == parent->row.id && fatal_exception(parent).own;
        if (later->kind == CRASH_THREAD || (weight_of(later) != OWN_FAULT && !was_raised)) continue;
        bool went_on = later->time > gone_at(crash) && later->time < process_end(model, parent);
        if (other == parent)
            went_on = later->time > gone_at(crash) + AT_ONCE;
        else if (process_descends_from(model, other, parent))
            went_on = other->row.started > crash->time - (crash->exception.own ? 0 : SAME_TICK);
        if (went_on) return true;
    }
    return false;
}

static bool led_to(const struct model *model, const struct crash *cause, const struct crash *effect) {
    double delay = effect->time - gone_at(cause);
    bool is_inside = cause->process == effect->process || process_descends_from(model, cause->process, effect->process);
    if (looks_intended(model, cause) || weight_of(cause) < weight_of(effect)) return false;
    if (cause->kind == CRASH_THREAD && cause->process != effect->process && !effect->lost_peer) return false;
    bool is_earlier = order_of(cause) < order_of(effect);
    if (weight_of(effect) == BARE_STATUS) {
        if (!is_inside || cause->time > effect->time) return false;
        if (cause->kind == CRASH_SIGNAL || cause->kind == CRASH_CUDA) return true;
        return delay < (has_ended_others(effect->process, cause->time) ? TEARDOWN : 3 * AT_ONCE);
    }
    // A rank that closes its connections in a `finally` makes its peers fail before it prints anything.
    if (weight_of(effect) == LOST_PEER && weight_of(cause) == OWN_FAULT && !is_earlier)
        return cause->time < effect->time + KNOCK_ON && cause->kind != CRASH_THREAD && !died_of(cause, SIGKILL);
    if (!is_earlier) return false;
    if (weight_of(effect) == LOST_PEER) {
        bool waited_for_it = is_inside && may_be_probe(cause) && !has_ended_others(effect->process, cause->time);
        return delay < (waited_for_it ? 3 * AT_ONCE : TEARDOWN) || stalled_between(model, cause, effect);
    }
    bool may_be_expected = cause->kind == CRASH_THREAD || may_be_probe(cause);
    return delay < (is_inside && may_be_expected ? AT_ONCE : KNOCK_ON);
}

const struct crash *job_ending(const crash_list *crashes) {
    const struct crash *first = crashes->count ? crashes->items : NULL;
    return first && first->process->row.id == 1 && first->kind != CRASH_THREAD ? first : NULL;
}

static bool says_more(const struct crash *one, const struct crash *other) {
    return weight_of(one) != weight_of(other) ? weight_of(one) > weight_of(other) : order_of(one) < order_of(other);
}

const struct crash *first_failure(const struct model *model, const crash_list *crashes) {
    enum { MOST_STEPS = 8 };
    const struct crash *first = job_ending(crashes);
    for (int step = 0; first && step < MOST_STEPS; step++) {
        const struct crash *effect = first;
        for (const struct crash *cause = crashes->items; cause < crashes->items + crashes->count; cause++)
            if (cause != effect && says_more(cause, first) && led_to(model, cause, effect) &&
                !was_got_over(model, crashes, cause))
                first = cause;
        if (first == effect) break;
    }
    return first;
}

bool is_consequence(const struct crash *crash, const struct crash *first) {
    double doubt = crash->exception.own && first->exception.own ? 0 : SAME_TICK; // exceptions have exact times
    return crash != first && crash->time >= first->time - (crash->lost_peer ? KNOCK_ON : doubt);
}
