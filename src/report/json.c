#include "report/json.h"

#include <math.h>

#include "base/version.h"
#include "report/json_values.h"
#include "report/phrases.h"
#include "schema/names.h"

enum { SCHEMA = 1 };

static json_t *number_if(bool is_known, double number) {
    return json_of_number(is_known ? number : NAN);
}

static json_t *of_texts(const text_list *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++) json_array_append_new(array, json_of_text(list->items[i]));
    return array;
}

static void set_location(json_t *object, const struct location *location) {
    json_t *where = json_of_frame(location->where), *stack = json_array();
    json_set(where, "pid", number_if(location->pid, location->pid));
    json_set(where, "process", json_of_text(location->process_name));
    json_set(where, "device", number_if(location->device >= 0, location->device));
    for (size_t i = 0; i < location->depth; i++) json_array_append_new(stack, json_of_frame(&location->stack[i]));
    json_set(object, "where", where);
    json_set(object, "stack", stack);
}

static json_t *of_labelled(const struct location *location) {
    json_t *object = json_pack("{so}", "label", json_of_text(location->label));
    set_location(object, location);
    return object;
}

static json_t *frame_or_null(const struct frame *frame) {
    return frame ? json_of_frame(frame) : json_null();
}

static json_t *of_rows(const ledger_rows *rows, bool are_parts) {
    json_t *array = json_array();
    for (size_t i = 0; i < rows->count; i++) {
        const struct ledger_row *row = &rows->items[i];
        json_t *entry = json_object();
        json_set(entry, "group", json_of_text(row->group));
        json_set(entry, "label", json_of_text(row->label));
        json_set(entry, "bytes", json_of_number(row->bytes));
        json_set(entry, are_parts ? "path" : "pid",
                 are_parts ? json_of_text(row->path) : number_if(row->pid, row->pid));
        json_set(entry, "where", frame_or_null(row->where));
        json_array_append_new(array, entry);
    }
    return array;
}

static json_t *of_ledger(const struct ledger *ledger) {
    json_t *object = json_object();
    json_set(object, "device", number_if(ledger->device >= 0, ledger->device));
    json_set(object, "time", json_of_number(ledger->time));
    json_set(object, "total_bytes", json_of_number(ledger->total_bytes));
    json_set(object, "rows", of_rows(&ledger->rows, false));
    json_set(object, "parts", of_rows(&ledger->parts, true));
    return object;
}

json_t *json_of_holders(const struct finding *finding) {
    json_t *array = json_array();
    for (size_t i = 0; finding && i < finding->kept_by.count; i++) {
        const struct kept_by *holder = &finding->kept_by.items[i];
        json_t *entry = json_object();
        json_set(entry, "path", json_of_text(holder->path));
        json_set(entry, "type", json_of_text(holder->type));
        json_set(entry, "items", json_of_number(holder->items));
        json_set(entry, "limit", json_of_number(holder->limit));
        json_set(entry, "bytes", json_of_number(holder->bytes));
        json_set(entry, "form", json_of_text(holder->form));
        json_set(entry, "scope", frame_or_null(holder->scope));
        json_set(entry, "time", json_of_number(holder->time));
        json_array_append_new(array, entry);
    }
    return array;
}

static json_t *of_evidence(const struct finding *finding) {
    json_t *object = json_object();
    for (size_t i = 0; i < finding->evidence.count; i++) {
        const struct evidence *evidence = &finding->evidence.items[i];
        json_set(object, evidence->key,
                 evidence->text ? json_of_text(evidence->text) : json_of_number(evidence->number));
    }
    if (finding->ledger) json_set(object, "ledger", of_ledger(finding->ledger));
    return object;
}

json_t *json_of_finding(const struct finding *finding) {
    json_t *object = json_object(), *related = json_array();
    for (size_t i = 0; i < finding->related.count; i++)
        json_array_append_new(related, of_labelled(&finding->related.items[i]));
    json_set(object, "id", json_of_text(finding->id));
    json_set(object, "cause", json_of_text(finding->cause));
    json_set(object, "severity", json_of_text(severity_name(finding->severity)));
    json_set(object, "summary", json_of_text(finding->summary));
    json_set(object, "fix", json_of_text(finding->fix));
    set_location(object, &finding->location);
    json_set(object, "through", frame_or_null(library_frame_of(finding)));
    json_set(object, "kept_by", json_of_holders(finding));
    json_set(object, "related", related);
    json_set(object, "evidence", of_evidence(finding));
    json_set(object, "details", of_texts(&finding->details));
    json_set(object, "notes", of_texts(&finding->notes));
    json_set(object, "from", json_of_number(finding->from));
    json_set(object, "to", json_of_number(finding->to));
    json_set(object, "ranks", json_of_text(finding->ranks));
    json_set(object, "hosts", json_of_text(finding->hosts));
    return object;
}

static json_t *of_steps(const struct steps *steps) {
    json_t *object = json_object();
    set_location(object, &steps->location);
    json_set(object, "count", json_of_number(steps->count));
    json_set(object, "seconds", json_of_number(steps->seconds));
    json_set(object, "from", json_of_number(steps->from));
    json_set(object, "to", json_of_number(steps->to));
    return object;
}

static json_t *of_time(const struct pace *pace) {
    json_t *object = json_object(), *parts = json_array();
    for (size_t i = 0; i < pace->phase_count; i++) {
        const struct time_share *part = &pace->phases[i];
        json_array_append_new(parts,
                              json_pack("{so so so}", "phase", json_of_text(part->phase), "share",
                                        json_of_number(part->share), "where", frame_or_null(part->location.where)));
    }
    json_set(object, "pid", json_integer(pace->location.pid));
    json_set(object, "rank", json_of_number(pace->rank));
    json_set(object, "from", json_of_number(pace->from));
    json_set(object, "to", json_of_number(pace->to));
    json_set(object, "start_up_seconds", json_of_number(pace->start_up));
    json_set(object, "step_seconds", json_of_number(pace->step_seconds));
    json_set(object, "step_seconds_error", json_of_number(pace->step_error));
    json_set(object, "gpu_busy", json_of_number(pace->gpu_busy));
    json_set(object, "sm_activity", json_of_number(pace->multiprocessors));
    json_set(object, "tensor_activity", json_of_number(pace->tensor_cores));
    json_set(object, "parts", parts);
    return object;
}

static json_t *of_alert(const struct alert_outcome *alert) {
    json_t *object = json_object();
    json_set(object, "id", json_of_text(alert->id));
    json_set(object, "cause", json_of_text(alert->cause));
    json_set(object, "summary", json_of_text(alert->summary));
    json_set(object, "file", json_of_text(alert->file));
    json_set(object, "line", number_if(alert->line, alert->line));
    json_set(object, "time", json_of_number(alert->time));
    json_set(object, "outcome", json_string(alert->withdrawn ? "withdrawn" : "confirmed"));
    json_set(object, "reason", json_of_text(alert->withdrawn));
    return object;
}

static json_t *of_excused(const struct excused *excused) {
    json_t *object = json_object();
    json_set(object, "id", json_of_text(excused->id));
    json_set(object, "cause", json_of_text(excused->cause));
    json_set(object, "what", json_of_text(excused->what));
    json_set(object, "why", json_of_text(excused->why));
    set_location(object, &excused->location);
    return object;
}

#define SET_LIST(report, key, list, of_item)                                                               \
    do {                                                                                                   \
        json_t *array = json_array();                                                                      \
        for (size_t i = 0; i < (list).count; i++) json_array_append_new(array, of_item(&(list).items[i])); \
        json_set(report, key, array);                                                                      \
    } while (0)

static json_t *of_run(const struct model *model) {
    const struct process *first = model_process(model, 1);
    json_t *object = json_object(), *facts = json_object();
    for (size_t i = 0; i < model->facts.count; i++)
        json_set(facts, model->facts.items[i].key, json_of_text(model->facts.items[i].value));
    json_set(object, "command", json_of_text(model_fact(model, 0, FACT_COMMAND)));
    json_set(object, "label", json_of_text(model_fact(model, 0, FACT_LABEL)));
    json_set(object, "started", json_of_number(model_fact_number(model, 0, FACT_STARTED)));
    json_set(object, "seconds", json_of_number(model->duration));
    json_set(object, "finished", json_boolean(model_fact(model, 0, FACT_FINISHED)));
    json_set(object, "exit_code",
             first && first->row.exit_code >= 0 ? json_integer(first->row.exit_code) : json_null());
    json_set(object, "signal", first && first->row.signal ? json_integer(first->row.signal) : json_null());
    json_set(object, "facts", facts);
    return object;
}

void report_json(FILE *out, const struct model *model, const struct verdict *verdict) {
    json_t *report = json_object(), *findings = json_array(), *gaps = json_array(), *peaks = json_array();
    for (size_t i = 0; i < verdict->findings.count; i++)
        json_array_append_new(findings, json_of_finding(verdict->findings.items[i]));
    for (size_t i = 0; i < verdict->not_checked.count; i++) {
        const struct not_checked *gap = &verdict->not_checked.items[i];
        json_array_append_new(gaps,
                              json_pack("{so so}", "what", json_of_text(gap->what), "why", json_of_text(gap->why)));
    }
    for (size_t i = 0; i < verdict->peaks.count; i++) json_array_append_new(peaks, of_ledger(verdict->peaks.items[i]));
    json_set(report, "schema", json_integer(SCHEMA));
    json_set(report, "version", json_string(GPUWHY_VERSION));
    json_set(report, "findings", findings);
    json_set(report, "last_seen", verdict->last_seen.label ? of_labelled(&verdict->last_seen) : json_null());
    SET_LIST(report, "alerts", verdict->alerts, of_alert);
    SET_LIST(report, "steps", verdict->steps, of_steps);
    json_set(report, "time", verdict->paces.count ? of_time(verdict->paces.items) : json_null());
    json_set(report, "clock", json_of_text(verdict->clock));
    if (verdict->shows_excused) SET_LIST(report, "why_not", verdict->excused, of_excused);
    json_set(report, "not_checked", gaps);
    json_set(report, "checked", of_texts(&verdict->checked));
    json_set(report, "cleared", of_texts(&verdict->cleared));
    json_set(report, "peaks", peaks);
    json_set(report, "host_peak_parts", of_rows(&verdict->host_parts, true));
    json_set(report, "run", model ? of_run(model) : json_null());
    json_print(out, report, true);
}
