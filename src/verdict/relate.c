#include "verdict/relate.h"

#include <math.h>

// Times that come from different samplers differ by this much.
static const double SLACK_SECONDS = 2;
// A run this short that has another fault is most likely a reproduction of it, and was not meant to keep a GPU busy.
static const double REPRODUCTION_SECONDS = 60;

static bool in_one_process(const struct finding *one, const struct finding *other) {
    return one->location.process == other->location.process;
}

static bool at_one_line(const struct finding *one, const struct finding *other) {
    return frames_share_line(one->location.where, other->location.where);
}

static bool overlap(const struct finding *one, const struct finding *other) {
    return one->from <= other->to + SLACK_SECONDS && other->from <= one->to + SLACK_SECONDS;
}

static bool is_that_leak(const struct finding *failure, const struct finding *leak) {
    return overlap(failure, leak) && (at_one_line(failure, leak) || in_one_process(failure, leak)) &&
           !(finding_number(leak, "grown_bytes") > 2 * finding_number(failure, "grown_bytes"));
}

// A stream, a texture or a tensor's graph holds host memory too, and a context also holds descriptors.
static bool holds_that_host_memory(const struct finding *gpu, const struct finding *host) {
    if (!overlap(gpu, host)) return false;
    if (at_one_line(gpu, host)) return true;
    if (!in_one_process(gpu, host)) return false;
    double ratio = finding_number(host, "bytes_per_second") / finding_number(gpu, "bytes_per_second");
    if (finding_is(host, TRAIT_IN_DRIVER)) return finding_is(gpu, TRAIT_GPU_OBJECTS) || !(ratio > 2);
    return finding_is(host, TRAIT_IN_FRAMEWORK) && ratio < 1;
}

// A pool may wait for memory to be freed before it fails.
static bool ends_with_it(const struct finding *failure, const struct finding *stall) {
    return fabs(failure->to - stall->to) <= SLACK_SECONDS;
}

static bool grew_through_it(const struct finding *leak, const struct finding *stall) {
    double middle = (stall->from + stall->to) / 2;
    return leak->from < middle && leak->to > middle;
}

static bool came_before_the_wait(const struct finding *kill, const struct finding *stall) {
    return kill->to <= stall->from + SLACK_SECONDS;
}

static bool came_first(const struct finding *failure, const struct finding *crash) {
    return failure->to <= crash->to + SLACK_SECONDS / 4 || in_one_process(failure, crash);
}

// An exception long after a refusal that the job got over has a cause of its own.
static bool was_fatal_or_native(const struct finding *refusal, const struct finding *crash) {
    return refusal->severity == SEVERITY_ERROR || !finding_text(crash, "exception");
}

static bool same_exception(const struct finding *stall, const struct finding *crash) {
    return text_is(finding_text(stall, "exception"), finding_text(crash, "exception"));
}

static bool lasted_until_it(const struct finding *stall, const struct finding *crash) {
    return stall->from < crash->to && stall->to > crash->to - SLACK_SECONDS;
}

static bool began_within_it(const struct finding *stall, const struct finding *idle) {
    return stall->from < idle->to - 1;
}

static bool is_brief(const struct finding *cause, const struct finding *effect) {
    return !finding_is(cause, TRAIT_STALL) && effect->to - effect->from < REPRODUCTION_SECONDS;
}

// An alarm with the first traits accounts for a finding with the second, where the condition holds or there is none.
static const struct relation {
    unsigned cause, effect;
    bool (*holds)(const struct finding *cause, const struct finding *effect);
    enum { ABSORB, DEMOTE, DEMOTE_AT_END } action;
    const char *why;
} RELATIONS[] = {
    {TRAIT_GPU | TRAIT_LEAK | TRAIT_OUT_OF_MEMORY, TRAIT_GPU | TRAIT_LEAK, is_that_leak, ABSORB, "it is the leak in"},
    {TRAIT_HOST | TRAIT_LEAK | TRAIT_OUT_OF_MEMORY, TRAIT_HOST | TRAIT_LEAK, is_that_leak, ABSORB, "it is the leak in"},
    {TRAIT_GPU | TRAIT_LEAK, TRAIT_HOST | TRAIT_LEAK, holds_that_host_memory, ABSORB, "it is the host's side of"},
    {TRAIT_COMPILES, TRAIT_HOST | TRAIT_LEAK, at_one_line, ABSORB, "it is the compiled code of"},
    {TRAIT_GPU | TRAIT_OUT_OF_MEMORY, TRAIT_STALL, ends_with_it, ABSORB, "it ended in"},
    {TRAIT_LEAK, TRAIT_SLEEPS_IN_LOOP, grew_through_it, ABSORB, "the loop is the one that leaks in"},
    {TRAIT_HOST | TRAIT_OUT_OF_MEMORY, TRAIT_AWAITS_CHILD, came_before_the_wait, DEMOTE_AT_END, "it follows from"},
    {TRAIT_HARDWARE, TRAIT_CRASH | TRAIT_GPU, came_first, ABSORB, "it follows from"},
    {TRAIT_HARDWARE, TRAIT_LOST_PEER, came_first, ABSORB, "it follows from"},
    {TRAIT_HARDWARE, TRAIT_STALL, came_first, ABSORB, "it follows from"},
    {TRAIT_OUT_OF_MEMORY, TRAIT_CRASH, came_first, ABSORB, "it follows from"},
    {TRAIT_GPU_REFUSED, TRAIT_CRASH, was_fatal_or_native, ABSORB, "it follows from"},
    {TRAIT_LEAK | TRAIT_DESCRIPTORS, TRAIT_CRASH | TRAIT_DESCRIPTORS, NULL, ABSORB, "it follows from"},
    {TRAIT_AWAITS_DEAD, TRAIT_SURVIVED, same_exception, ABSORB, "it is the holdup of"},
    {TRAIT_STALL, TRAIT_LIKE_WATCHDOG, lasted_until_it, ABSORB, "a watchdog ended the job after"},
    {0, TRAIT_OFF_GPU | TRAIT_CIRCUMSTANTIAL, NULL, DEMOTE, "the job may not have reached the GPU because of"},
    {TRAIT_LEAK, TRAIT_SLOWS_DOWN, in_one_process, DEMOTE, "it may come of"},
    {TRAIT_COMPILES, TRAIT_SLOW, NULL, DEMOTE, "it follows from"},
    {TRAIT_SLOW, TRAIT_EXPLAINS_ONLY, NULL, ABSORB, "it follows from"},
    {TRAIT_STALL, TRAIT_EXPLAINS_ONLY, NULL, ABSORB, "it follows from"},
    {TRAIT_OUT_OF_MEMORY, TRAIT_EXPLAINS_ONLY, is_brief, ABSORB, "the job did not get going because of"},
    {TRAIT_OFF_GPU, TRAIT_EXPLAINS_ONLY, NULL, ABSORB, "it follows from"},
    {TRAIT_SLOW, TRAIT_IDLE_GPU, NULL, DEMOTE, "it follows from"},
    {TRAIT_OFF_GPU, TRAIT_IDLE_GPU, NULL, DEMOTE, "it follows from"},
    {TRAIT_STALL, TRAIT_IDLE_GPU, began_within_it, DEMOTE, "it follows from"},
    {0, TRAIT_IDLE_GPU | TRAIT_CIRCUMSTANTIAL, is_brief, DEMOTE, "so short a run may only be meant to reproduce"},
};

static struct finding *cause_of(const struct verdict *verdict, const struct relation *relation,
                                const struct finding *effect) {
    if (!finding_is(effect, relation->effect) || finding_is(effect, TRAIT_OUT_OF_MEMORY)) return NULL;
    for (size_t i = 0; i < verdict->findings.count; i++) {
        struct finding *cause = verdict->findings.items[i];
        if (cause != effect && cause->severity != SEVERITY_NOTE && finding_is(cause, relation->cause) &&
            !(finding_is(cause, TRAIT_CIRCUMSTANTIAL) && finding_is(effect, TRAIT_OFF_GPU)) &&
            (!relation->holds || relation->holds(cause, effect)))
            return cause;
    }
    return NULL;
}

static void tell_of_death(struct verdict *verdict, struct finding *cause, const struct finding *crash) {
    const char *exception = finding_text(crash, "exception");
    if (exception) evidence_text(verdict, cause, "exception", exception);
    if (exception) verdict_say(verdict, &cause->details, "then %.160s", crash->summary);
    cause->severity = SEVERITY_ERROR;
}

static void apply(struct verdict *verdict, const struct relation *relation) {
    for (size_t i = 0; i < verdict->findings.count;) {
        struct finding *effect = verdict->findings.items[i], *cause = cause_of(verdict, relation, effect);
        const char *why = cause ? verdict_text(verdict, "%s the %s finding", relation->why, cause->id) : NULL;
        if (cause && relation->action == ABSORB) {
            if (finding_is(cause, TRAIT_GPU | TRAIT_LEAK) && finding_is(effect, TRAIT_HOST))
                finding_add_host_growth(verdict, cause, finding_number(effect, "bytes_per_second"));
            if (finding_is(effect, TRAIT_CRASH) && effect->severity == SEVERITY_ERROR)
                tell_of_death(verdict, cause, effect);
            verdict_excuse(verdict, effect, why, true);
            continue;
        }
        if (cause && effect->severity != SEVERITY_NOTE) verdict_demote(verdict, effect, why);
        i++;
    }
}

static bool are_alike(const struct finding *one, const struct finding *other) {
    return text_is(one->id, other->id) && text_is(one->cause, other->cause) &&
           (one->severity == SEVERITY_NOTE) == (other->severity == SEVERITY_NOTE) &&
           frame_line_key(one->location.where) == frame_line_key(other->location.where);
}

// Ranks that run the same code have the same fault.
static void fold_processes(struct verdict *verdict, size_t first) {
    struct finding *kept = verdict->findings.items[first];
    double count = 1;
    for (size_t i = first + 1; i < verdict->findings.count; i++) {
        struct finding *other = verdict->findings.items[i];
        if (!are_alike(kept, other)) continue;
        other->location.label = "the same in another process or on another GPU";
        *LIST_PUSH(&kept->related) = other->location;
        verdict_remove(verdict, other);
        count++;
        i--;
    }
    evidence_number(kept, "occurrences", count);
    if (count > 1) verdict_say(verdict, &kept->notes, "seen in %.0f processes or GPUs; the figures are for one", count);
}

void relate_findings(struct verdict *verdict, bool is_live) {
    for (size_t i = 0; i < COUNT_OF(RELATIONS); i++)
        if (!is_live || RELATIONS[i].action != DEMOTE_AT_END) apply(verdict, &RELATIONS[i]);
    for (size_t i = 0; i < verdict->findings.count; i++)
        if (finding_is(verdict->findings.items[i], TRAIT_PER_PROCESS)) fold_processes(verdict, i);
}
