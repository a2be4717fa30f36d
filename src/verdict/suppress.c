#include "verdict/suppress.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/strings.h"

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

void suppress_findings(struct verdict *verdict, const char *rules) {
    char *copy = xstrdup(or_empty(rules)), *rest = copy;
    for (char *pattern; (pattern = strsep(&rest, "\n"));) {
        const char *id = strsep(&pattern, ":");
        for (size_t i = 0; i < verdict->findings.count; i++) {
            struct finding *finding = verdict->findings.items[i];
            if (finding->severity == SEVERITY_NOTE || !id_matches(finding, id)) continue;
            if (pattern && !place_matches(verdict, &finding->location, pattern)) continue;
            finding->severity = SEVERITY_NOTE;
            evidence_text(verdict, finding, "suppressed_by",
                          verdict_text(verdict, "%s%s%s", id, pattern ? ":" : "", or_empty(pattern)));
            verdict_say(verdict, &finding->notes, "not an alarm, as --suppress asked");
        }
    }
    free(copy);
}

bool suppress_rule_is_valid(const char *rule, struct error *error) {
    static const struct {
        const char *id, *causes;
    } KNOWN[] = {
        {"gpu-leak", "allocation stream event graph module context tensor pool graphics"},
        {"gpu-oom", "cache-starved fragmentation oversized-request other-process leak working-set"},
        {"host-leak", "native-heap python-objects mapping pinned shared-memory copy-on-write allocator-retention "
                      "processes descriptors"},
        {"host-oom", "leak too-many-workers working-set other-process shared-memory"},
        {"gpu-unused", "cpu-only-build no-driver driver-too-old missing-library devices-hidden no-kernel-image "
                       "software-rendering never-launched"},
        {"stalled", "window stdin debugger lock polling network child file gpu-wait collective"},
        {"gpu-starved", "input-pipeline recompiling sync cpu-quota host-code"},
        {"crash", "assert signal cuda-error"},
    };
    if (strchr(rule, '\n')) return fail(error, "a rule must be one line");
    size_t id_length = strcspn(rule, "/:");
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        if (strlen(KNOWN[i].id) != id_length || !text_starts(rule, KNOWN[i].id)) continue;
        if (rule[id_length] != '/') return true;
        const char *cause = rule + id_length + 1;
        char *word = xprintf(" %.*s ", (int)strcspn(cause, ":"), cause);
        char *words = xprintf(" %s unknown ", KNOWN[i].causes);
        bool known = text_has(words, word);
        free(word);
        free(words);
        return known || fail(error, "the causes of %s are: %s unknown", KNOWN[i].id, KNOWN[i].causes);
    }
    return fail(error, "'%.*s' is no finding's id; `gpuwhy explain` lists them", (int)id_length, rule);
}
