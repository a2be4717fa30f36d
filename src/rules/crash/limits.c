// What the machine or the scheduler allows: disk, descriptors and time.
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>

#include "analysis/endings.h"
#include "analysis/gpu/compatibility.h"
#include "base/units.h"
#include "knowledge/programs.h"
#include "rules/crash/crash.h"
#include "schema/names.h"
#include "schema/names_env.h"
#include "schema/names_host.h"

static const char *describe_disk(struct verdict *verdict, const struct row_event *event, struct finding *finding) {
    const char *disk =
        *or_empty(event->name) ? verdict_text(verdict, "the file system at %s", event->name) : "a file system";
    evidence_text(verdict, finding, "path", or_empty(event->text));
    evidence_text(verdict, finding, "file_system", or_empty(event->name));
    evidence_number(finding, "free_bytes", event->free_bytes);
    if (*or_empty(event->text)) verdict_say(verdict, &finding->details, "it could not write %s", event->text);
    if (event->total_bytes > 0)
        verdict_say(verdict, &finding->details, "%s of %s were free a moment later", bytes_text(event->free_bytes).text,
                    bytes_text(event->total_bytes).text);
    if (event->code == EDQUOT) {
        finding->fix =
            "delete files of yours there, such as old checkpoints, or write elsewhere; `quota -s` shows the limit";
        return verdict_text(verdict, "the quota on %s is used up", disk);
    }
    finding->fix = event->target ? "delete many small files there, or write elsewhere"
                                 : "make room there, as by keeping fewer checkpoints, or write elsewhere";
    return verdict_text(verdict, "%s %s", disk, event->target ? "has no room for more files" : "is full");
}

static const char *describe_descriptors(struct verdict *verdict, const struct row_event *event,
                                        struct finding *finding) {
    finding->traits |= TRAIT_DESCRIPTORS;
    finding->fix = "close files and sockets when they have been used; if the job needs so many, raise `ulimit -n`";
    if (event->code == ENFILE) return "the machine has too many open files";
    if (event->target <= 0) return "it reached its limit of open files";
    evidence_number(finding, "descriptor_limit", (double)event->target);
    return verdict_text(verdict, "it reached its limit of %s open files", count_text((double)event->target).text);
}

// Not every call that can fail so has a hook, but Python's message starts with the number.
static struct row_event told_by_exception(const struct model *model, const struct crash *crash) {
    static const char START[] = "[Errno ";
    const struct row_event *origin = exception_origin(crash->exception);
    struct row_event event = {.free_bytes = NAN};
    long number = origin && text_starts(origin->text, START) ? strtol(origin->text + strlen(START), NULL, 10) : 0;
    double limit = model_fact_number(model, crash->process->row.id, FACT_DESCRIPTOR_LIMIT);
    if (number == ENOSPC || number == EDQUOT || number == EMFILE || number == ENFILE) event.code = number;
    if (number == EMFILE && limit > 0 && limit < INT32_MAX) event.target = (int64_t)limit;
    return event;
}

void describe_no_room(const struct rule_context *context, const struct crash *crash, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    struct row_event told = told_by_exception(context->model, crash);
    const struct row_event *event = crash->no_room ? crash->no_room : &told;
    if (!event->code) return;
    if (finding->summary) verdict_say(verdict, &finding->details, "%s", finding->summary);
    const char *why = event->code == ENOSPC || event->code == EDQUOT ? describe_disk(verdict, event, finding)
                                                                     : describe_descriptors(verdict, event, finding);
    finding->summary = verdict_text(verdict, "%s failed because %s", crash->process->row.name, why);
    finding->traits &= ~(unsigned)TRAIT_JUST_PRINTED;
    evidence_number(finding, "errno", (double)event->code);
    if (!finding->location.where) finding->location = locate(context, event->process, event->stack, NO_DEVICE);
}

void check_time_limit(const struct rule_context *context) {
    // A scheduler may warn early, and looks at its clock only now and then.
    const double earliest = -120, latest = 300;
    const struct model *model = context->model;
    const struct process *job = model_process(model, 1);
    const char *end = environment_fact(model, 0, FACT_VARIABLE, TIME_LIMIT_VARIABLE);
    double told = told_to_stop_at(model),
           allowed = strtod(or_empty(end), NULL) - model_fact_number(model, 0, FACT_STARTED);
    if (!job || !(told > allowed + earliest && told < allowed + latest) || stop_signal(model) != SIGTERM) return;
    struct finding *finding =
        verdict_add(context->verdict, "crash", "signal", has_failed(job) ? SEVERITY_ERROR : SEVERITY_NOTE);
    finding->traits = TRAIT_CRASH | TRAIT_LIKE_WATCHDOG;
    finding->from = finding->to = told;
    finding->summary = verdict_text(context->verdict, "the job was stopped at the scheduler's time limit, after %s",
                                    seconds_text(told).text);
    finding->fix = "ask for more time (`--time`), or save a checkpoint on `--signal=USR1@300` and requeue";
    finding->location = locate(context, 1, 0, NO_DEVICE);
    evidence_text(context->verdict, finding, "signal", "SIGTERM");
    evidence_number(finding, "code", SIGTERM);
    evidence_number(finding, "time_limit_seconds", allowed);
    struct location place = last_place(context, job, job->row.ended);
    if (place.label) *LIST_PUSH(&finding->related) = place;
}
