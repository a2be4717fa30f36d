// The words for what keeps memory: a holder, the advice for it, and the parts of a ledger by name.
#pragma once
#include "analysis/holders/growth.h"
#include "analysis/holders/parts.h"
#include "rules/rule.h"

void add_kept_by(const struct rule_context *context, struct finding *finding, const struct holder *holder, double time,
                 double bytes);
const char *keeper_summary(const struct rule_context *context, const struct keeper *keeper,
                           const struct leak_part *part);
const char *keeper_fix(const struct rule_context *context, const struct keeper *keeper, const struct leak_part *part);
const char *holder_limit_name(const struct holder *holder); // "maxlen"

// Takes the list over, and leaves out its parts of under `least` bytes.
void name_parts(const struct rule_context *context, memory_parts parts, double least, ledger_rows *rows);
struct ledger_row name_part(const struct rule_context *context, const struct memory_part *part);
