// The three ways of being slow. Each adds its finding, if there is one.
#pragma once
#include "analysis/time/steady.h"
#include "rules/rule.h"

// It goes by the verdict's paces alone, so it serves for the ranks of several recordings too. NULL if there is none.
struct finding *find_straggler(struct verdict *verdict, double least_seconds);
bool find_slowdown(const struct rule_context *context, const struct steady *steady, double least_seconds);
void find_throttling(const struct rule_context *context, const steady_list *processes, double least_seconds);

static const double SLOW_LEAST_SECONDS = 4, SLOW_LEAST_LIVE_SECONDS = 60;
