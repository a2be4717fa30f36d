// The wording of each kind of crash.
#pragma once
#include "analysis/crashes/crashes.h"
#include "rules/rule.h"

void describe_cuda_error(const struct rule_context *context, const struct crash *crash, struct finding *finding);
void describe_signal(const struct rule_context *context, const struct crash *crash, struct finding *finding);
void describe_exception(const struct rule_context *context, const struct crash *crash, struct finding *finding);
void describe_no_room(const struct rule_context *context, const struct crash *crash, struct finding *finding);
// Where its main thread was at the end. The label says how that is known, and is NULL if it is not.
struct location last_place(const struct rule_context *context, const struct process *process, double time);
void check_hardware(const struct rule_context *context);
void check_time_limit(const struct rule_context *context);
