// Whether a change worked. An alarm that is gone counts as fixed only if the later run could have shown it.
#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "report/compare/comparison.h"
#include "report/figures/sites.h"

// A fit's interval covers the scatter within one run. Two runs of one program differ by more, and per second by much
// more, as the job's speed depends on what else the machine is doing.
static const double NOISE_PER_LAUNCH = 0.1, NOISE_PER_SECOND = 1 / 3.0;
// Memory grows in blocks, so a slow leak may show nothing in a run that is too short for it to reach this.
static const double VISIBLE_GROWTH = 32 * MIB;
// The later run must be this nearly as long, or have done this nearly as much, to stand for the first.
static const double NEARLY_ALL = 0.9;

struct rate {
    double bytes, error;
};

// --suppress hides an alarm; it does not fix it.
static bool is_problem(const struct finding *finding) {
    return finding->severity != SEVERITY_NOTE || finding_text(finding, "suppressed_by");
}

static bool is_leak(const struct finding *finding) {
    return finding_is(finding, TRAIT_LEAK);
}

// A leak is the same problem whether or not the run lasted until memory ran out.
static bool are_related(const struct finding *one, const struct finding *other) {
    if (!is_leak(one) && !is_leak(other)) return text_is(one->id, other->id);
    return is_leak(one) && is_leak(other) && finding_is(one, TRAIT_GPU) == finding_is(other, TRAIT_GPU);
}

static const char *name_of(struct compared_run *run, const struct finding *finding) {
    return phrase(&run->phrases, "%s/%s", finding->id, finding->cause);
}

static void add_change(struct compared_run *after, struct compared_run *owner, const char *how,
                       const struct finding *finding) {
    const struct frame *where = finding->location.where;
    *LIST_PUSH(&after->findings) = (struct change){
        how, name_of(after, finding), where, where ? phrase_frame(&owner->phrases, where) : "", NAN, finding};
}

// Notes the reason, and gives the outcome back.
static enum outcome conclude(struct compared_run *after, enum outcome outcome, const char *format, ...) PRINTF_LIKE(3);
static enum outcome conclude(struct compared_run *after, enum outcome outcome, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    *LIST_PUSH(&after->reasons) = arena_vprintf(&after->phrases.arena, format, arguments);
    va_end(arguments);
    return outcome;
}

static bool is_within_noise(struct rate one, struct rate other, double least_share) {
    double noise = fmax(hypot(fmax(one.error, 0), fmax(other.error, 0)), least_share * fmax(one.bytes, other.bytes));
    return fabs(one.bytes - other.bytes) <= noise;
}

static struct rate rate_of(const struct finding *finding, const char *key) {
    double bytes = finding_number(finding, key);
    return (struct rate){bytes, bytes * finding_number(finding, "bytes_per_second_error") /
                                    finding_number(finding, "bytes_per_second")};
}

static enum outcome judge_remaining(struct compared_run *after, const struct finding *old, const struct finding *new) {
    // A job that merely runs slower leaks less per second and is no better.
    bool per_launch = finding_number(old, "bytes_per_launch") > 0 && finding_number(new, "bytes_per_launch") > 0;
    const char *key = per_launch ? "bytes_per_launch" : "bytes_per_second", *name = name_of(after, new);
    struct rate was = rate_of(old, key), is = rate_of(new, key);
    if (!is_leak(old) || !(was.bytes > 0 && is.bytes > 0))
        return conclude(after, OUTCOME_UNCHANGED, "%s is still there", name);
    enum outcome outcome = is.bytes < was.bytes ? OUTCOME_IMPROVED : OUTCOME_WORSE;
    if (is_within_noise(was, is, per_launch ? NOISE_PER_LAUNCH : NOISE_PER_SECOND)) outcome = OUTCOME_UNCHANGED;
    return conclude(after, outcome, "%s is still there: %s per %s against %s before%s", name, bytes_text(is.bytes).text,
                    per_launch ? "launch" : "second", bytes_text(was.bytes).text,
                    outcome == OUTCOME_UNCHANGED ? "; the difference is within noise" : "");
}

static bool has_related(const struct verdict *verdict, const struct finding *finding) {
    for (size_t i = 0; i < verdict->findings.count; i++)
        if (is_problem(verdict->findings.items[i]) && are_related(verdict->findings.items[i], finding)) return true;
    return false;
}

static enum outcome judge_vanished_leak(const struct compared_run *before, struct compared_run *after,
                                        const struct finding *old) {
    bool on_gpu = finding_is(old, TRAIT_GPU);
    const char *name = name_of(after, old);
    const struct job_growth *growth = on_gpu ? &after->figures.gpu : &after->figures.host;
    double was = finding_number(old, "bytes_per_second");
    if (growth->shape == TREND_TOO_SHORT) {
        bool peak_fell = on_gpu ? after->figures.gpu_peak < before->figures.gpu_peak * NEARLY_ALL
                                : after->figures.host_peak < before->figures.host_peak * NEARLY_ALL;
        if (peak_fell && after->figures.launches > before->figures.launches * NEARLY_ALL)
            return conclude(after, OUTCOME_FIXED, "%s is gone: as many launches reach a lower peak", name);
        return conclude(after, OUTCOME_INCONCLUSIVE, "%s is not reported, but the run is too short to measure growth",
                        name);
    }
    if (was * after->model->duration < VISIBLE_GROWTH && after->model->duration < before->model->duration / 2)
        return conclude(after, OUTCOME_INCONCLUSIVE,
                        "%s is not reported, but the run is too short for a leak of %s/s to show", name,
                        bytes_text(was).text);
    if (!(was > 0) || has_related(after->verdict, old)) return conclude(after, OUTCOME_FIXED, "%s is gone", name);
    if (growth->per_second + growth->per_second_error > was / 2)
        return conclude(
            after, OUTCOME_INCONCLUSIVE,
            "%s is not reported, but growth of %s/s, give or take %s/s, is not clearly below the %s/s before", name,
            bytes_text(growth->per_second).text, bytes_text(growth->per_second_error).text, bytes_text(was).text);
    return conclude(after, OUTCOME_FIXED, "%s is gone: growth fell from %s/s to %s/s", name, bytes_text(was).text,
                    bytes_text(fmax(growth->per_second, 0)).text);
}

static enum outcome judge_vanished(const struct compared_run *before, struct compared_run *after,
                                   const struct finding *old) {
    const char *name = name_of(after, old);
    const struct process *first = model_process(after->model, 1);
    bool ended_well = first && first->row.exit_code == 0;
    if (finding_is(old, TRAIT_GPU) && !(after->figures.gpu_peak > 0 || after->figures.launches > 0))
        return conclude(after, OUTCOME_INCONCLUSIVE, "%s is not reported, but the run shows no use of a GPU", name);
    if (!ended_well && after->model->duration < before->model->duration * NEARLY_ALL)
        return conclude(after, OUTCOME_INCONCLUSIVE, "%s is not reported, but the run was shorter: %s", name,
                        phrase_outcome(&after->phrases, after->model));
    if (is_leak(old)) return judge_vanished_leak(before, after, old);
    return conclude(after, OUTCOME_FIXED, "%s is gone: %s", name, phrase_outcome(&after->phrases, after->model));
}

static void say_growth(struct compared_run *after, const char *memory, struct job_growth was, struct job_growth is) {
    if (was.shape == TREND_TOO_SHORT || is.shape == TREND_TOO_SHORT) return;
    bool neither_grows = was.shape != TREND_GROWING && is.shape != TREND_GROWING;
    if (neither_grows || is_within_noise((struct rate){was.per_second, was.per_second_error},
                                         (struct rate){is.per_second, is.per_second_error}, NOISE_PER_SECOND))
        conclude(after, OUTCOME_HEALTHY, "the difference in %s growth is within noise", memory);
    else
        conclude(after, OUTCOME_HEALTHY, "%s grows by %s/s against %s/s before", memory, bytes_text(is.per_second).text,
                 bytes_text(was.per_second).text);
}

// Pairs each old problem with a new one: first by their code, then, as a line may have been edited, by their cause.
static void pair_problems(const struct verdict *old, const struct verdict *new, const struct finding **partners,
                          bool *is_taken) {
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < old->findings.count; i++) {
            const struct finding *one = old->findings.items[i];
            for (size_t j = 0; j < new->findings.count && !partners[i] && is_problem(one); j++) {
                const struct finding *other = new->findings.items[j];
                if (is_taken[j] || !is_problem(other) || !are_related(one, other)) continue;
                is_taken[j] =
                    pass ? text_is(one->cause, other->cause) : is_same_code(one->location.where, other->location.where);
                if (is_taken[j]) partners[i] = other;
            }
        }
    }
}

static enum outcome overall(const bool *seen) {
    if (seen[OUTCOME_WORSE]) return OUTCOME_WORSE;
    if (seen[OUTCOME_IMPROVED] || (seen[OUTCOME_UNCHANGED] && seen[OUTCOME_FIXED])) return OUTCOME_IMPROVED;
    if (seen[OUTCOME_UNCHANGED]) return OUTCOME_UNCHANGED;
    if (seen[OUTCOME_INCONCLUSIVE]) return OUTCOME_INCONCLUSIVE;
    return seen[OUTCOME_FIXED] ? OUTCOME_FIXED : OUTCOME_HEALTHY;
}

void judge_fix(struct compared_run *before, struct compared_run *after) {
    const struct verdict *old = before->verdict, *new = after->verdict;
    const struct finding **partners = xcalloc(old->findings.count, sizeof(const struct finding *));
    bool *is_taken = xcalloc(new->findings.count, sizeof *is_taken), seen[OUTCOME_WORSE + 1] = {0};
    pair_problems(old, new, partners, is_taken);
    for (size_t i = 0; i < old->findings.count; i++) {
        const struct finding *finding = old->findings.items[i];
        if (!is_problem(finding)) continue;
        seen[partners[i] ? judge_remaining(after, finding, partners[i]) : judge_vanished(before, after, finding)] =
            true;
        if (partners[i])
            add_change(after, after, "remains", partners[i]);
        else
            add_change(after, before, "vanished", finding);
    }
    for (size_t i = 0; i < new->findings.count; i++) {
        const struct finding *finding = new->findings.items[i];
        if (is_taken[i] || !is_problem(finding)) continue;
        seen[conclude(after, OUTCOME_WORSE, "%s is new: %s", name_of(after, finding), or_empty(finding->summary))] =
            true;
        add_change(after, after, "appeared", finding);
    }
    after->outcome = overall(seen);
    if (after->outcome == OUTCOME_HEALTHY) {
        say_growth(after, "GPU memory", before->figures.gpu, after->figures.gpu);
        say_growth(after, "host memory", before->figures.host, after->figures.host);
    }
    free(partners);
    free(is_taken);
}
