// The variables that choose a process's devices.
#include "base/strings.h"
#include "rules/gpu-unused/unused.h"
#include "schema/names_env.h"

const char *attempt_variable(const struct rule_context *context, const struct gpu_attempt *attempt, const char *name) {
    if (!attempt->init || !text_ends(name, "_VISIBLE_DEVICES"))
        return environment_fact(context->model, attempt->process->row.id, FACT_VARIABLE, name);
    for (const char *line = or_empty(attempt->init->text); *line; line += strcspn(line, "\n"), line += *line == '\n') {
        if (!text_starts(line, name) || line[strlen(name)] != '=') continue;
        const char *value = line + strlen(name) + 1;
        return verdict_text(context->verdict, "%.*s", (int)strcspn(value, "\n"), value);
    }
    return NULL;
}

const char *cpu_platform_variable(const struct rule_context *context, const struct gpu_attempt *attempt,
                                  const struct framework *framework) {
    const char *const *names = framework->platform_variables;
    for (size_t i = 0; i < COUNT_OF(framework->platform_variables) && names[i]; i++)
        if (names_only_cpu(attempt_variable(context, attempt, names[i]))) return names[i];
    return NULL;
}
