#include "report/compare/print.h"

#include "report/json.h"
#include "report/json_values.h"

enum { SCHEMA = 1 };

static json_t *of_growth(const struct job_growth *growth) {
    json_t *object = json_object();
    json_set(object, "bytes_per_second", json_of_number(growth->per_second));
    json_set(object, "bytes_per_second_error", json_of_number(growth->per_second_error));
    json_set(object, "bytes_per_launch", json_of_number(growth->per_launch));
    json_set(object, "bytes_per_launch_error", json_of_number(growth->per_launch_error));
    return object;
}

static json_t *of_run(const struct compared_run *run) {
    json_t *object = json_object(), *findings = json_array();
    for (size_t i = 0; i < run->verdict->findings.count; i++) {
        const struct finding *finding = run->verdict->findings.items[i];
        json_array_append_new(findings, json_pack("{ss ss ss}", "id", finding->id, "cause", finding->cause, "severity",
                                                  severity_name(finding->severity)));
    }
    json_set(object, "name", json_of_text(run->name));
    json_set(object, "recording", json_of_text(run->path));
    json_set(object, "seconds", json_of_number(run->model->duration));
    json_set(object, "gpu_growth", of_growth(&run->figures.gpu));
    json_set(object, "host_growth", of_growth(&run->figures.host));
    json_set(object, "gpu_peak_bytes", json_of_number(run->figures.gpu_peak));
    json_set(object, "host_peak_bytes", json_of_number(run->figures.host_peak));
    json_set(object, "launches_per_second", json_of_number(run->figures.launch_rate));
    json_set(object, "step_seconds",
             main_pace(run->verdict) ? json_of_number(main_pace(run->verdict)->step_seconds) : json_null());
    json_set(object, "idle_share", json_of_number(run->figures.idle_share));
    json_set(object, "findings", findings);
    return object;
}

static json_t *of_changes(const struct change *changes, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_pack("{ss ss so so so}", "change", changes[i].how, "what", changes[i].what,
                                               "where", json_of_frame(changes[i].where), "peak_bytes",
                                               json_of_number(changes[i].peak_bytes), "kept_by",
                                               json_of_holders(changes[i].finding)));
    return array;
}

static json_t *of_speed(const struct speed_change *speed) {
    if (!speed->sentence) return json_null();
    json_t *lines = json_array();
    for (const struct line_change *line = speed->lines; line < speed->lines + speed->line_count; line++)
        json_array_append_new(lines,
                              json_pack("{so so so so}", "where", json_of_frame(line->line->location.where), "phase",
                                        json_of_text(line->line->phase), "seconds_before", json_of_number(line->before),
                                        "seconds_after", json_of_number(line->after)));
    return json_pack("{so so sb so}", "speedup", json_of_number(speed->speedup), "speedup_error",
                     json_of_number(speed->error), "is_clear", speed->is_clear, "lines", lines);
}

static json_t *of_difference(const struct compared_run *first, const struct compared_run *run) {
    json_t *object = json_object(), *reasons = json_array(), *settings = json_array();
    for (size_t i = 0; i < run->reasons.count; i++) json_array_append_new(reasons, json_of_text(run->reasons.items[i]));
    for (size_t i = 0; i < run->settings.count; i++) {
        const struct setting_change *change = &run->settings.items[i];
        json_array_append_new(settings, json_pack("{so so so}", "name", json_of_text(change->name), "before",
                                                  json_of_text(change->before), "after", json_of_text(change->after)));
    }
    json_set(object, "run", json_of_text(run->name));
    json_set(object, "against", json_of_text(first->name));
    json_set(object, "outcome", json_string(outcome_name(run->outcome)));
    json_set(object, "summary", json_string(outcome_sentence(run->outcome)));
    json_set(object, "reasons", reasons);
    json_set(object, "speed", of_speed(&run->speed));
    json_set(object, "findings", of_changes(run->findings.items, run->findings.count));
    json_set(object, "sites", of_changes(run->sites.items, run->sites.count));
    json_set(object, "environment", settings);
    return object;
}

void comparison_json(FILE *out, const struct compared_run *runs, size_t count) {
    json_t *rows = json_array(), *differences = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(rows, of_run(&runs[i]));
        if (i) json_array_append_new(differences, of_difference(runs, &runs[i]));
    }
    json_print(out, json_pack("{si so so}", "schema", SCHEMA, "runs", rows, "comparisons", differences), true);
}
