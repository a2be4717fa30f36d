// The findings' pages from docs/findings, for `gpuwhy explain`.
#pragma once
#include "base/error.h"
#include "report/text.h"

void explain_list(FILE *out, struct text_style style);
// `name` is "gpu-leak" for the whole page, or "gpu-leak/stream" for one cause. A pipe gets the Markdown as it is.
bool explain_finding(FILE *out, struct text_style style, const char *name, struct error *error);
