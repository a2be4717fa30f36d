// What the parts of the HTML report share.
#pragma once
#include <stdio.h>

#include "report/phrases.h"

struct page {
    FILE *out;
    const struct model *model; // may be NULL
    const struct verdict *verdict;
    struct phrases phrases;
};

// Like fprintf, but every %s is escaped, so no text can become markup. It takes %s, %d, %zu, %g, %.Nf and %%.
void markup(struct page *page, const char *format, ...) PRINTF_LIKE(2);
// A sentence, with what is in `backticks` as code.
void markup_prose(struct page *page, const char *text);
// The colour class for a tone. Neighbours of the tone "owner" are told apart by their position.
const char *markup_tone(struct page *page, const char *tone, size_t *owners);

void put_verdict(struct page *page);
void put_timeline(struct page *page);
void put_flame_graph(struct page *page);
void put_findings(struct page *page);
void put_ledger(struct page *page, const struct ledger *ledger, const struct frame *blamed); // `blamed` may be NULL
void put_sites(struct page *page);
void put_processes(struct page *page);
