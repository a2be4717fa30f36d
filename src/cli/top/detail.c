// The pages that the overview's lines lead to.
#include "cli/target.h"
#include "cli/top/page.h"
#include "report/stacks.h"
#include "rules/stalled/stacks.h"

// A process on this machine is looked at afresh. Otherwise the recording gives the stacks of the whole job.
static void print_stacks(FILE *out, struct text_style style, struct link link) {
    struct stack_listing listing = {0};
    if (link.job && (!link.job->supervisor || link.job->gone_since))
        list_stacks(link.job->model, false, &listing);
    else
        list_stacks_now(link.number, &listing);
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
