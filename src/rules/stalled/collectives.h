// Compares what the ranks of each communicator have called, in one recording or in all of a job's.
#pragma once
#include "analysis/waits/waits.h"
#include "rules/rule.h"

// communicators.c: fills in the verdict's list. The snapshot is of the stall that goes on, and may be NULL.
void list_communicators(const struct rule_context *context, const struct wait_snapshot *snapshot);

// collectives.c: says which call differs, or which rank never came to one. True if it is a call that differs.
// A finding on what holds a rank up keeps its own words, and only gains the evidence.
bool explain_collectives(struct verdict *verdict, struct finding *finding);
