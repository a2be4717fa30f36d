// An idle GPU for which no one change would clearly help still gets its explanation, as a note.
#include <math.h>

#include "base/units.h"
#include "rules/gpu-starved/starved.h"

static const double LARGE_SHARE = 0.3, LONGEST_SHORT_KERNEL = 40e-6, LEAST_LAUNCHES_PER_SECOND = 1000;

static struct finding *launch_bound(const struct rule_context *context, const struct starvation *starvation) {
    struct verdict *verdict = context->verdict;
    double rate = starvation->launches_per_second, kernel_seconds = (1 - starvation->idle_share) / rate;
    double share = starvation->shares[USE_HOST] + starvation->shares[USE_GPU_WAIT] + starvation->shares[USE_BACKWARD];
    if (!(rate >= LEAST_LAUNCHES_PER_SECOND && kernel_seconds <= LONGEST_SHORT_KERNEL) ||
        share < fmax(LARGE_SHARE, starvation->shares[USE_INPUT]))
        return NULL;
    const struct framework *framework = launching_framework(starvation->process);
    const struct hot_line loop = {.process = starvation->process->row.id,
                                  .stack = starvation->loop ? starvation->loop->row.stack : 0};
    struct finding *finding = add_starved(context, starvation, "launch-bound",
                                          loop.stack ? &loop : hottest(&starvation->lines[USE_HOST]), share);
    finding->summary = "the GPU is mostly idle because its kernels are shorter than the time it takes to launch them";
    finding->fix =
        framework && framework->fewer_launches
            ? framework->fewer_launches
            : "give each launch more work with a larger batch, fuse kernels, or replay the step as a CUDA graph";
    evidence_number(finding, "launches_per_second", rate);
    evidence_number(finding, "kernel_seconds", kernel_seconds);
    verdict_say(verdict, &finding->details,
                "%s launches a second: a kernel runs for about %s, and the CPU takes %s for each",
                count_text(round(rate)).text, duration_text(kernel_seconds).text, duration_text(share / rate).text);
    list_lines(context, finding, &starvation->lines[USE_HOST], span_length(starvation->steady), "the");
    return finding;
}

static struct finding *largest_use(const struct rule_context *context, const struct starvation *starvation) {
    static const struct {
        const char *cause, *what, *fix;
    } USES[USE_COUNT] = {
        [USE_OTHER] = {"unknown", "waiting for something else",
                       "none is needed if the job is meant to wait, as a server or a paced loop is; otherwise shorten "
                       "the wait"},
        [USE_INPUT] = {"unknown", "waiting for input",
                       "none is needed if the job serves requests; otherwise have its input ready sooner"},
        [USE_BACKWARD] = {"host-code", "the backward pass", "give the GPU more to do in each step with a larger batch"},
        [USE_COMPILER] =
            {"recompiling", "compiling",
             "none is needed for a first compilation; otherwise keep shapes fixed, by padding to a few sizes"},
        [USE_GPU_WAIT] = {"sync", "waiting for the GPU after small pieces of work",
                          "give the GPU more work between two waits, and fetch results less often"},
        [USE_COLLECTOR] = {"gc", "Python's garbage collector",
                           "collect less often: `gc.freeze()` after start-up, and no `gc.collect()` in the loop"},
        [USE_HOST] = {"host-code", "code on the CPU",
                      "make these lines cheaper, move their work to the GPU, or give the GPU more to do in each step "
                      "with a larger batch"}};
    enum use use = USE_OTHER;
    for (enum use other = 0; other < USE_COUNT; other++)
        if (USES[other].cause && starvation->shares[other] > starvation->shares[use]) use = other;
    struct finding *finding =
        add_starved(context, starvation, USES[use].cause, hottest(&starvation->lines[use]), starvation->shares[use]);
    finding->summary = verdict_text(context->verdict, "the GPU is mostly idle, and %.0f%% of the job's time goes to %s",
                                    100 * fmin(starvation->shares[use], 1), USES[use].what);
    finding->fix = USES[use].fix;
    list_lines(context, finding, &starvation->lines[use], span_length(starvation->steady), "the");
    return finding;
}

struct finding *describe_idleness(const struct rule_context *context, const struct starvation *starvation) {
    // Emptying the cache costs as much again in the allocations that follow.
    bool tidies = starvation->shares[USE_COLLECTOR] + 2 * starvation->shares[USE_EMPTYING] >= LARGE_SHARE;
    struct finding *finding = tidies ? blame_tidying(context, starvation) : launch_bound(context, starvation);
    double input = starvation->shares[USE_INPUT];
    if (finding && input >= LARGE_SHARE / 2)
        verdict_say(context->verdict, &finding->details, "another %.0f%% of the time goes to getting the next batch",
                    100 * input);
    if (!finding && input >= fmax(LARGE_SHARE, starvation->shares[USE_HOST]))
        finding = blame_input(context, starvation);
    if (!finding) finding = largest_use(context, starvation);
    finding->severity = SEVERITY_NOTE;
    finding->traits |= TRAIT_EXPLAINS_ONLY;
    return finding;
}
