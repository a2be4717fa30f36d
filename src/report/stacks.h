// The output of `gpuwhy stacks`. Each puts the listing in order: by moment, and then the user's own code first.
#pragma once
#include "finding/stacks.h"
#include "report/text.h"

void stacks_print_text(FILE *out, struct text_style style, struct stack_listing *listing);
// A line for each of the first stacks that are in the user's code, which a deep stack would bury.
void stacks_print_own_lines(FILE *out, struct text_style style, struct stack_listing *listing);
void stacks_print_json(FILE *out, struct stack_listing *listing);
