// A fatal CUDA error, and the kernel at fault.
#include <stdlib.h>

#include "base/demangle.h"
#include "base/units.h"
#include "knowledge/cuda.h"
#include "knowledge/xids.h"
#include "rules/crash/crash.h"

enum { MOST_SUSPECTS = 6 };

static const char *kernel_text(struct verdict *verdict, const struct row_event *launch) {
    return *or_empty(launch->text) ? demangle(&verdict->arena, launch->text) : "a graph or a kernel without a name";
}

static void describe_assertion(const struct rule_context *context, const struct row_event *assertion,
                               struct finding *finding) {
    struct verdict *verdict = context->verdict;
    struct stack place = model_stack(context->model, assertion->stack);
    finding->summary = verdict_text(verdict, "the assertion `%s` failed in a kernel", or_empty(assertion->text));
    evidence_text(verdict, finding, "assertion", or_empty(assertion->text));
    if (place.count)
        verdict_say(verdict, &finding->details, "the assertion is at %s", line_text(verdict, place.frames[0]));
}

static bool is_first_at_its_line(const struct model *model, const event_list *launches, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (stack_line_key(model, launches->items[i]->stack) == stack_line_key(model, launches->items[index]->stack))
            return false;
    return true;
}

static void list_suspects(const struct rule_context *context, struct suspects suspects, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    size_t lines = 0, count = suspects.launches.count;
    for (size_t i = 0; i < count; i++) {
        const struct row_event *launch = suspects.launches.items[i];
        // Among many, a line is listed once.
        bool is_listed = count <= MOST_SUSPECTS || is_first_at_its_line(context->model, &suspects.launches, i);
        const char *label = verdict_text(verdict, "suspect `%s`", kernel_text(verdict, launch));
        if (is_listed && lines++ < MOST_SUSPECTS) relate_stack(context, finding, launch->process, launch->stack, label);
    }
    verdict_say(verdict, &finding->details,
                "%s%zu different launches are suspects: no call had shown them to have ended well",
                suspects.has_forgotten ? "at least " : "", count);
    if (lines > MOST_SUSPECTS)
        verdict_say(verdict, &finding->details, "they are on %zu lines, of which the likeliest are listed", lines);
    finding->fix = verdict_text(verdict, "%s. `CUDA_LAUNCH_BLOCKING=1` leaves one suspect", finding->fix);
}

static void name_kernel(const struct rule_context *context, const struct crash *crash, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    struct suspects suspects = suspects_of(context->model, crash);
    size_t count = suspects.launches.count;
    const struct row_event *likeliest = count ? suspects.launches.items[0] : NULL;
    struct location reported = finding->location;
    if (suspects.assertion) describe_assertion(context, suspects.assertion, finding);
    if (count) evidence_number(finding, "suspects", (double)count);
    if (count > 1) list_suspects(context, suspects, finding);
    if (count == 1) {
        bool is_sure = !suspects.has_forgotten || suspects.assertion;
        evidence_text(verdict, finding, "kernel", kernel_text(verdict, likeliest));
        verdict_say(verdict, &finding->details, "the %s is `%s`%s", is_sure ? "kernel at fault" : "suspect",
                    kernel_text(verdict, likeliest), is_sure ? "" : ", unless it is a launch too old to be remembered");
    }
    if (likeliest && likeliest->stack) {
        finding->location = locate(context, crash->process->row.id, likeliest->stack, crash->cuda_error->device);
        reported.label = "the error was reported here";
        if (!frames_share_line(reported.where, finding->location.where)) *LIST_PUSH(&finding->related) = reported;
        if (count > 1) verdict_say(verdict, &finding->notes, "the first line is only that of the likeliest suspect");
    } else {
        verdict_say(verdict, &finding->notes,
                    "this is the first call to report it; the kernel at fault was launched here or earlier");
    }
    free((void *)suspects.launches.items);
}

void describe_cuda_error(const struct rule_context *context, const struct crash *crash, struct finding *finding) {
    struct verdict *verdict = context->verdict;
    const struct row_event *event = crash->cuda_error;
    finding->cause = "cuda-error";
    finding->traits |= TRAIT_GPU;
    finding->summary = crash->fault->meaning;
    finding->fix = crash->fault->fix;
    finding->location = locate(context, event->process, event->stack, event->device);
    evidence_text(verdict, finding, "error", crash->fault->name);
    evidence_number(finding, "code", crash->fault->code);
    evidence_text(verdict, finding, "call", or_empty(event->name));
    verdict_say(verdict, &finding->details, "`%s` returned %s (%d)", or_empty(event->name), crash->fault->name,
                crash->fault->code);
    if (crash->fault == &NO_PINNED_MEMORY) {
        evidence_number(finding, "requested_bytes", (double)event->bytes);
        verdict_say(verdict, &finding->details, "it asked for %s", bytes_text((double)event->bytes).text);
    }
    if (*or_empty(event->text)) evidence_text(verdict, finding, "kernel", event->text);
    if (!cuda_fault(event->code, CUDA_STICKY) || cuda_fault(event->code, CUDA_HARDWARE | CUDA_NO_KERNEL)) return;
    name_kernel(context, crash, finding);
    const struct row_event *xid = application_xid(context->model, event);
    if (!xid) return;
    evidence_number(finding, "xid", (double)xid->code);
    verdict_say(verdict, &finding->details,
                "the driver reported Xid %d, %s: that is the code's doing, not the hardware's", (int)xid->code,
                xid_of(xid->code).meaning);
}
