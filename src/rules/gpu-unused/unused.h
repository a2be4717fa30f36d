// The words and the evidence for a process that went without the GPU.
#pragma once
#include "analysis/gpu/attempt.h"
#include "rules/rule.h"

// CUDA_VISIBLE_DEVICES or the like, as the process last had it; NULL if unset.
const char *attempt_variable(const struct rule_context *context, const struct gpu_attempt *attempt, const char *name);
// The variable by which the process keeps this framework off the GPU; NULL if there is none.
const char *cpu_platform_variable(const struct rule_context *context, const struct gpu_attempt *attempt,
                                  const struct framework *framework);

// Each adds a finding with its cause, words, evidence and fix. The first walks the causes in order.
struct finding *explain_unused(const struct rule_context *context, const struct gpu_attempt *attempt,
                               enum severity severity);
struct finding *explain_software_rendering(const struct rule_context *context, const struct gpu_attempt *attempt,
                                           enum severity severity);
void add_unused_evidence(const struct rule_context *context, const struct gpu_attempt *attempt,
                         struct finding *finding);
