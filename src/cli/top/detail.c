// The pages that the overview's lines lead to.
#include <stdlib.h>

#include "cli/target.h"
#include "cli/top/page.h"
#include "report/stacks.h"
#include "rules/stalled/stacks.h"

static bool is_owned_by(const struct folded_stack *stack, int pid) {
    for (size_t i = 0; i < stack->owners.count; i++)
        if (stack->owners.items[i].pid == pid) return true;
    return false;
}

// If the recording has none of that process, those of the whole job stay.
static void keep_stacks_of(struct stack_listing *listing, int pid) {
    size_t kept = 0;
    for (size_t i = 0; i < listing->stacks.count; i++) {
        struct folded_stack stack = listing->stacks.items[i];
        if (!is_owned_by(&stack, pid)) continue;
        listing->stacks.items[i] = listing->stacks.items[kept];
        listing->stacks.items[kept++] = stack;
    }
    while (kept && listing->stacks.count > kept) free(listing->stacks.items[--listing->stacks.count].owners.items);
}

// A process that runs on this machine is looked at afresh. The job's first process stands for all of it.
static void print_stacks(FILE *out, struct text_style style, struct link link) {
    struct stack_listing listing = {0};
    const struct model *model = link.job ? link.job->model : NULL;
    const struct process *process = model ? model_process_by_pid(model, link.number, model->duration) : NULL;
    if (!link.job || (link.job->supervisor && !link.job->gone_since && process && isnan(process->row.ended))) {
        list_stacks_now(link.number, &listing);
    } else {
        list_stacks(model, false, &listing);
        if (!process || process->row.id != 1) keep_stacks_of(&listing, link.number);
    }
    stacks_print_own_lines(out, style, &listing);
    stacks_print_text(out, style, &listing);
    stack_listing_free(&listing);
}

char *text_behind_link(struct link link, struct text_style style) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out) return NULL;
    if (link.kind == LINK_JOB) report_text(out, style, link.job->model, &link.job->digest.verdict);
    if (link.kind == LINK_FINDING)
        report_text_in_full(out, style, link.job->model, link.job->digest.verdict.findings.items[link.number]);
    if (link.kind == LINK_PROCESS) print_stacks(out, style, link);
    fclose(out);
    return text;
}
