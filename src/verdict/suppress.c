#include "verdict/suppress.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/strings.h"
#include "schema/names.h"
#include "verdict/verdict.h"

static bool id_matches(const struct finding *finding, const char *id) {
    if (!text_starts(id, finding->id)) return false;
    const char *rest = id + strlen(finding->id);
    return !*rest || (*rest == '/' && text_is(rest + 1, finding->cause));
}

static bool glob_matches(const char *glob, const char *text) {
    return text && fnmatch(glob, text, 0) == 0;
}

static bool place_matches(struct verdict *verdict, const struct location *location, const char *pattern) {
    // "train.py:4" must not take in line 41.
    const char *colon = strrchr(pattern, ':');
    bool names_line = colon && isdigit((unsigned char)colon[1]);
    const char *glob = verdict_text(verdict, "*%s%s", pattern, names_line ? "" : "*");
    for (size_t i = 0; i < location->depth; i++) {
        const struct frame *frame = &location->stack[i];
        if (glob_matches(glob, frame->function) || glob_matches(glob, frame->module)) return true;
        if (frame->file && glob_matches(glob, verdict_text(verdict, "%s:%d", frame->file, frame->line))) return true;
    }
    return glob_matches(glob, location->process_name);
}

// The first of the user's rules that covers the finding; NULL for none.
static const char *covering_rule(struct verdict *verdict, const char *rules, const struct finding *finding) {
    for (const char *line = or_empty(rules); *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *rule = verdict_text(verdict, "%.*s", (int)strcspn(line, "\n"), line), *pattern = strchr(rule, ':');
        if (id_matches(finding, verdict_text(verdict, "%.*s", (int)strcspn(rule, ":"), rule)) &&
            (!pattern || place_matches(verdict, &finding->location, pattern + 1)))
            return rule;
    }
    return NULL;
}

bool place_is_suppressed(const struct rule_context *context, const char *id, const char *cause, struct location at) {
    struct finding finding = {.id = id, .cause = cause, .location = at};
    return covering_rule(context->verdict, model_fact(context->model, 0, FACT_SUPPRESS), &finding) != NULL;
}

void suppress_findings(struct verdict *verdict, const char *rules) {
    for (size_t i = 0; i < verdict->findings.count; i++) {
        struct finding *finding = verdict->findings.items[i];
        const char *rule = finding->severity == SEVERITY_NOTE ? NULL : covering_rule(verdict, rules, finding);
        if (!rule) continue;
        evidence_text(verdict, finding, "suppressed_by", rule);
        verdict_demote(verdict, finding, "not an alarm, as --suppress asked");
    }
}

bool suppress_rule_is_valid(const char *rule, struct error *error) {
    if (strchr(rule, '\n')) return fail(error, "a rule must be one line");
    size_t id_length = strcspn(rule, "/:");
    for (size_t i = 0; i < RULE_COUNT; i++) {
        if (strlen(RULES[i]->id) != id_length || !text_starts(rule, RULES[i]->id)) continue;
        if (rule[id_length] != '/') return true;
        const char *cause = rule + id_length + 1;
        char *word = xprintf(" %.*s ", (int)strcspn(cause, ":"), cause);
        char *words = xprintf(" %s unknown ", RULES[i]->causes);
        bool known = text_has(words, word);
        free(word);
        free(words);
        return known || fail(error, "the causes of %s are: %s unknown", RULES[i]->id, RULES[i]->causes);
    }
    return fail(error, "'%.*s' is no finding's id; `gpuwhy explain` lists them", (int)id_length, rule);
}
