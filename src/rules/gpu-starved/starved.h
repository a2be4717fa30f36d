// What the causes of an idle GPU share.
#pragma once
#include "analysis/profile.h"
#include "knowledge/frameworks.h"
#include "rules/rule.h"

// causes.c: one cause has most of the time. NULL if none has.
struct finding *explain_starvation(const struct rule_context *context, const struct starvation *starvation);
struct finding *blame_input(const struct rule_context *context,
                            const struct starvation *starvation); // NULL for a server
struct finding *blame_tidying(const struct rule_context *context, const struct starvation *starvation);
// explanations.c: a note for any other idle GPU.
struct finding *describe_idleness(const struct rule_context *context, const struct starvation *starvation);

// findings.c. The line may be NULL.
struct finding *add_starved(const struct rule_context *context, const struct starvation *starvation, const char *cause,
                            const struct hot_line *line, double share);
const struct hot_line *hottest(const line_list *lines); // NULL for none
void list_lines(const struct rule_context *context, struct finding *finding, const line_list *lines, double seconds,
                const char *whose);
const struct framework *launching_framework(const struct process *process); // NULL for none
