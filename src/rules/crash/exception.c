// A Python exception.
#include "knowledge/errors.h"
#include "rules/crash/crash.h"
#include "rules/shared/exception_text.h"

static void add_rest_of_message(struct verdict *verdict, const char *message, struct finding *finding) {
    enum { MOST_LINES = 2 };
    const char *line = strchr(message, '\n');
    for (int i = 0; line && i < MOST_LINES; i++, line = strchr(line, '\n')) {
        line += strspn(line, "\n\t ");
        if (*line) verdict_say(verdict, &finding->details, "%.*s", (int)strcspn(line, "\n"), line);
    }
}

void describe_exception(const struct rule_context *context, const struct crash *crash, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    struct raised exception = crash->exception;
    const struct row_event *origin = exception_origin(exception);
    const char *name = crash->process->row.name, *what = exception_text(verdict, origin);
    const struct process *parent = model_process(context->model, crash->process->row.parent);
    if (parent && text_is(name, parent->row.name)) name = verdict_text(verdict, "a child of %s", name);
    finding->cause = "exception";
    finding->location = locate(context, origin->process, origin->stack, NO_DEVICE);
    if (crash->kind == CRASH_THREAD)
        finding->summary = verdict_text(verdict, "a thread of %s died of %s", name, what);
    else if (exception.remote)
        finding->summary = verdict_text(verdict, "a worker or a task of %s raised %s", name, what);
    else
        finding->summary =
            verdict_text(verdict, "%s %s %s", name, crash->kind == CRASH_EXIT ? "exited after" : "died of", what);
    evidence_text(verdict, finding, "exception", or_empty(origin->name));
    evidence_text(verdict, finding, "message", or_empty(origin->text));
    bool is_alone = crash->process->row.id == 1 && exception.sighting == EXCEPTION_UNCAUGHT && !exception.remote;
    if (is_alone) finding->traits |= TRAIT_JUST_PRINTED;
    if (!is_alone) add_rest_of_message(verdict, or_empty(origin->text), finding);
    if (exception.remote)
        relate_stack(context, finding, exception.own->process, exception.own->stack, "raised again here");
    if (exception.earlier)
        relate_stack(context, finding, exception.earlier->process, exception.earlier->stack,
                     verdict_text(verdict, "it came of %.200s", exception_text(verdict, exception.earlier)));
    finding->fix =
        crash->lost_peer
            ? "find why the process or the connection that this line waits for has gone; on another machine, "
              "give `gpuwhy report` that one's recording too"
            : verdict_text(verdict, "correct this line, or what it is given, so that it does not raise `%s`",
                           class_without_module(origin->name));
    if (exception.earlier && !crash->lost_peer)
        finding->fix = verdict_text(verdict, "start with the `%s` that came first; if that is expected, %s",
                                    class_without_module(exception.earlier->name), finding->fix);
}
