// What the view shows: lines of text, some of which lead to a page of their own.
#pragma once
#include "cli/top/gpus.h"
#include "cli/top/jobs.h"
#include "report/terminal.h"

enum link_kind { LINK_JOB, LINK_FINDING, LINK_PROCESS };

// It holds until the jobs are next updated.
struct link {
    enum link_kind kind;
    const struct job *job; // NULL for a process of no job
    int number;            // the finding's place in the verdict, or the pid
    int line;
};

struct page {
    struct terminal terminal;
    int lines;
    size_t most_rows; // of each list; the fewer, the more else is condensed
    LIST(struct link) links;
};

// `room` is the lines that it should try to fit, or 0 for no limit.
struct page page_of_overview(const struct jobs *jobs, const struct gpus *gpus, struct text_style style, int room);
void page_free(struct page *page);
char *text_behind_link(struct link link, struct text_style style); // to be freed

// For the parts of the overview.
void page_put_job(struct page *page, const struct job *job, bool is_brief); // then only its verdict and findings
void page_link(struct page *page, enum link_kind kind, const struct job *job, int number); // of the present line
void page_end_line(struct page *page);
void page_put_cell(struct page *page, const char *ink, int width, const char *text); // flush right, or left if negative
