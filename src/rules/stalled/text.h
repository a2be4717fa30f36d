// The words for a stall.
#pragma once
#include "analysis/waits/waits.h"
#include "rules/rule.h"

const char *stall_cause(enum meaning meaning);
void describe_stall(const struct rule_context *context, const struct wait_snapshot *snapshot, struct stall stall,
                    double seconds, bool is_partial, struct finding *finding);
const char *stall_doing(struct verdict *verdict, const struct waiter *wait, enum meaning meaning); // "waits for a lock"
