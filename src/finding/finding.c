#include "finding/finding.h"

#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"

struct finding *verdict_add(struct verdict *verdict, const char *id, const char *cause, enum severity severity) {
    struct finding *finding = arena_alloc(&verdict->arena, 1, sizeof *finding);
    *finding = (struct finding){.id = id,
                                .cause = cause,
                                .severity = severity,
                                .location.device = -1,
                                .from = NAN,
                                .to = NAN,
                                .fit.device = -1};
    *LIST_PUSH(&verdict->findings) = finding;
    *LIST_PUSH(&verdict->owned_findings) = finding;
    return finding;
}

void verdict_remove(struct verdict *verdict, struct finding *finding) {
    size_t kept = 0;
    for (size_t i = 0; i < verdict->findings.count; i++)
        if (verdict->findings.items[i] != finding) verdict->findings.items[kept++] = verdict->findings.items[i];
    verdict->findings.count = kept;
}

struct finding *verdict_alarm(const struct verdict *verdict, const char *id) {
    for (size_t i = 0; i < verdict->findings.count; i++) {
        struct finding *finding = verdict->findings.items[i];
        if (finding->severity != SEVERITY_NOTE && (!id || text_is(finding->id, id))) return finding;
    }
    return NULL;
}

bool verdict_has(const struct verdict *verdict, unsigned traits) {
    for (size_t i = 0; i < verdict->findings.count; i++)
        if (verdict->findings.items[i]->severity != SEVERITY_NOTE && finding_is(verdict->findings.items[i], traits))
            return true;
    return false;
}

void verdict_excuse(struct verdict *verdict, struct finding *finding, const char *why, bool is_absorbed) {
    verdict_remove(verdict, finding);
    *LIST_PUSH(&verdict->excused) =
        (struct excused){finding->id, finding->cause, finding->summary, why, finding->location, is_absorbed};
}

void verdict_demote(struct verdict *verdict, struct finding *finding, const char *why) {
    finding->severity = SEVERITY_NOTE;
    verdict_say(verdict, &finding->notes, "%s", why);
    *LIST_PUSH(&verdict->excused) =
        (struct excused){finding->id, finding->cause, finding->summary, why, finding->location, false};
}

void verdict_not_checked(struct verdict *verdict, const char *what, const char *why_format, ...) {
    for (size_t i = 0; i < verdict->not_checked.count; i++)
        if (text_is(verdict->not_checked.items[i].what, what)) return;
    va_list arguments;
    va_start(arguments, why_format);
    const char *why = arena_vprintf(&verdict->arena, why_format, arguments);
    va_end(arguments);
    *LIST_PUSH(&verdict->not_checked) = (struct not_checked){arena_strdup(&verdict->arena, what), why};
}

// Stable, so findings of one severity keep the order that their rules gave them.
void verdict_sort(struct verdict *verdict) {
    struct finding **findings = verdict->findings.items;
    for (size_t i = 1; i < verdict->findings.count; i++) {
        struct finding *moved = findings[i];
        size_t at = i;
        for (; at && findings[at - 1]->severity < moved->severity; at--) findings[at] = findings[at - 1];
        findings[at] = moved;
    }
}

void verdict_free(struct verdict *verdict) {
    for (size_t i = 0; i < verdict->owned_findings.count; i++) {
        struct finding *finding = verdict->owned_findings.items[i];
        free(finding->related.items);
        free(finding->kept_by.items);
        free(finding->evidence.items);
        free(finding->details.items);
        free(finding->notes.items);
    }
    for (size_t i = 0; i < verdict->owned_ledgers.count; i++) {
        free(verdict->owned_ledgers.items[i]->rows.items);
        free(verdict->owned_ledgers.items[i]->parts.items);
    }
    free(verdict->host_parts.items);
    free(verdict->owned_findings.items);
    free(verdict->owned_ledgers.items);
    free(verdict->findings.items);
    free(verdict->not_checked.items);
    free(verdict->excused.items);
    free(verdict->alerts.items);
    free(verdict->steps.items);
    free(verdict->paces.items);
    free(verdict->communicators.items);
    free(verdict->checked.items);
    free(verdict->cleared.items);
    free(verdict->peaks.items);
    arena_free(&verdict->arena);
    *verdict = (struct verdict){0};
}

const char *verdict_text(struct verdict *verdict, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(&verdict->arena, format, arguments);
    va_end(arguments);
    return text;
}

void verdict_say(struct verdict *verdict, text_list *list, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(&verdict->arena, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < list->count; i++)
        if (text_is(list->items[i], text)) return;
    *LIST_PUSH(list) = text;
}

struct frame verdict_copy_frame(struct verdict *verdict, const struct frame *frame) {
    struct frame copy = *frame;
    copy.function = arena_strdup(&verdict->arena, frame->function);
    copy.file = arena_strdup(&verdict->arena, frame->file);
    copy.source = arena_strdup(&verdict->arena, frame->source);
    copy.module = arena_strdup(&verdict->arena, frame->module);
    return copy;
}

struct ledger *verdict_new_ledger(struct verdict *verdict, int device, double time, double total_bytes) {
    struct ledger *ledger = arena_alloc(&verdict->arena, 1, sizeof *ledger);
    *ledger = (struct ledger){.device = device, .time = time, .total_bytes = total_bytes};
    *LIST_PUSH(&verdict->owned_ledgers) = ledger;
    return ledger;
}

static struct evidence *find_evidence(const struct finding *finding, const char *key) {
    for (size_t i = 0; i < finding->evidence.count; i++)
        if (text_is(finding->evidence.items[i].key, key)) return &finding->evidence.items[i];
    return NULL;
}

static void set_evidence(struct finding *finding, struct evidence evidence) {
    struct evidence *place = find_evidence(finding, evidence.key);
    if (!place) place = LIST_PUSH(&finding->evidence);
    *place = evidence;
}

void evidence_number(struct finding *finding, const char *key, double number) {
    set_evidence(finding, (struct evidence){key, NULL, number});
}

void evidence_text(struct verdict *verdict, struct finding *finding, const char *key, const char *text) {
    set_evidence(finding, (struct evidence){key, arena_strdup(&verdict->arena, text), NAN});
}

double finding_number(const struct finding *finding, const char *key) {
    const struct evidence *evidence = find_evidence(finding, key);
    return evidence ? evidence->number : NAN;
}

const char *finding_text(const struct finding *finding, const char *key) {
    const struct evidence *evidence = find_evidence(finding, key);
    return evidence ? evidence->text : NULL;
}

const char *severity_name(enum severity severity) {
    return severity == SEVERITY_ERROR ? "error" : severity == SEVERITY_WARNING ? "warning" : "note";
}

void finding_add_host_growth(struct verdict *verdict, struct finding *finding, double bytes_per_second) {
    if (!(bytes_per_second > 0) || !isnan(finding_number(finding, "host_bytes_per_second"))) return;
    evidence_number(finding, "host_bytes_per_second", bytes_per_second);
    verdict_say(verdict, &finding->details, "host memory grows with it, by %s/s", bytes_text(bytes_per_second).text);
}
