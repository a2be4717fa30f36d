// Prints what `gpuwhy env` found. The model holds the facts, the GPUs and the processes on them, at time 0.
#pragma once
#include <stdio.h>

#include "model/model.h"

void env_print_text(FILE *out, const struct model *model);
void env_print_markdown(FILE *out, const struct model *model); // with private names left out
void env_print_json(FILE *out, const struct model *model);
