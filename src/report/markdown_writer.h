// Makes any text safe in GitHub's Markdown, on one line, with private names left out.
#pragma once
#include "report/phrases.h"
#include "report/private_names.h"

struct markdown {
    struct phrases phrases; // the results live as long as these
    const struct private_names *hidden;
};

const char *markdown_prose(struct markdown *markdown, const char *text);       // what is in `backticks` stays code
const char *markdown_code(struct markdown *markdown, const char *text);        // a code span; "" for no text
const char *markdown_cell(struct markdown *markdown, const char *escaped);     // either of those, for a table
const char *markdown_block(struct markdown *markdown, const text_list *lines); // a fenced block, with its last newline
