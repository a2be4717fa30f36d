#include "report/phrases.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/units.h"
#include "report/figures/job.h"
#include "schema/names.h"
#include "schema/names_waits.h"

static const char *const SIGNAL_NAMES[] = {
#define NAMED(signal) [signal] = #signal
    NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP), NAMED(SIGABRT),
    NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1), NAMED(SIGSEGV), NAMED(SIGUSR2),
    NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM), NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS),
#undef NAMED
};

static const struct {
    const char *group, *name;
} PEAK_GROUPS[] = {
    {"tensors", "tensors"},
    {"cache", "idle cache"},
    {"direct", "direct allocations"},
    {"driver", "contexts and driver"},
    {"job-process", "the job's other processes"},
    {"other-process", "other jobs"},
    {"unattributed", "unattributed"},
};

struct phrases phrases_for(const struct model *model) {
    return (struct phrases){.directory = model ? model_fact(model, 0, FACT_DIRECTORY) : NULL};
}

void phrases_free(struct phrases *phrases) {
    arena_free(&phrases->arena);
}

const char *phrase(struct phrases *phrases, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(&phrases->arena, format, arguments);
    va_end(arguments);
    return text;
}

const char *phrase_join(struct phrases *phrases, const char *start, const char *separator, const char *part) {
    if (!*or_empty(start) || !*or_empty(part)) return *or_empty(start) ? start : or_empty(part);
    return phrase(phrases, "%s%s%s", start, separator, part);
}

const char *phrase_list(struct phrases *phrases, const text_list *list) {
    const char *text = "";
    for (size_t i = 0; i < list->count; i++) text = phrase_join(phrases, text, ", ", list->items[i]);
    return text;
}

// The user's files are shown from the run's directory, and Python's own and its packages' as they are imported.
static const char *short_path(const struct phrases *phrases, const struct frame *frame) {
    static const char PACKAGES[] = "-packages/"; // site-packages, or Debian's dist-packages
    static const char LIBRARY[] = "/lib/python3.";
    const char *path = frame->file, *package = strstr(path, PACKAGES), *library = strstr(path, LIBRARY);
    if (package) return package + strlen(PACKAGES);
    if (library && !frame->is_user) return library + strlen("/lib/");
    size_t length = strlen(or_empty(phrases->directory));
    return length && text_starts(path, phrases->directory) && path[length] == '/' ? path + length + 1 : path;
}

static const char *place_in(struct phrases *phrases, const struct frame *frame, const char *file) {
    if (frame->file) return frame->line ? phrase(phrases, "%s:%d", file, frame->line) : file;
    if (!frame->module) return "an unknown place";
    return phrase(phrases, "%s+0x%llx", path_name(frame->module), (unsigned long long)frame->offset);
}

const char *phrase_place(struct phrases *phrases, const struct frame *frame) {
    return place_in(phrases, frame, path_name(frame->file));
}

const char *phrase_frame(struct phrases *phrases, const struct frame *frame) {
    if (!frame->file && !frame->module && frame->function) return frame->function;
    return phrase_join(phrases, place_in(phrases, frame, frame->file ? short_path(phrases, frame) : NULL), " in ",
                       frame->function);
}

const char *phrase_source(struct phrases *phrases, const struct frame *frame) {
    const char *source = or_empty(frame ? frame->source : NULL);
    char *line = arena_strdup(&phrases->arena, source + strspn(source, " \t"));
    for (size_t end = strlen(line); end && strchr(" \t\r\n", line[end - 1]);) line[--end] = '\0';
    for (char *tab = line; (tab = strchr(tab, '\t'));) *tab = ' ';
    return *line ? line : NULL;
}

const char *phrase_owner(struct phrases *phrases, const struct location *location) {
    // A script's name beside a line of that script says nothing new.
    bool is_named = location->where && text_is(path_name(location->where->file), location->process_name);
    const char *text = is_named ? "" : or_empty(location->process_name);
    if (location->pid) text = phrase_join(phrases, text, ", ", phrase(phrases, "pid %d", location->pid));
    if (location->device >= 0) text = phrase_join(phrases, text, ", ", phrase(phrases, "GPU %d", location->device));
    return text;
}

const char *phrase_ranks(struct phrases *phrases, const struct finding *finding) {
    const char *ranks = or_empty(finding->ranks);
    if (*ranks) ranks = phrase(phrases, "rank%s %s", strpbrk(ranks, ",-") ? "s" : "", ranks);
    return phrase_join(phrases, ranks, " on ", finding->hosts);
}

const char *phrase_ledger(struct phrases *phrases, const struct ledger *ledger) {
    const char *text = ledger->device < 0 ? "host memory" : phrase(phrases, "GPU %d", ledger->device);
    if (isfinite(ledger->time)) text = phrase(phrases, "%s at %s", text, seconds_text(ledger->time).text);
    if (!isfinite(ledger->total_bytes)) return text;
    return phrase(phrases, "%s, %s in all", text, bytes_text(ledger->total_bytes).text);
}

const char *phrase_ledger_row(struct phrases *phrases, const struct ledger_row *row) {
    const char *label = row->label ? row->label : or_empty(row->group);
    if (!row->where) return label;
    const char *place = phrase_place(phrases, row->where);
    return text_has(label, place) ? label : phrase(phrases, "%s at %s", label, place);
}

static double group_bytes(const struct ledger *ledger, const char *group) {
    double bytes = 0;
    for (size_t i = 0; i < ledger->rows.count; i++)
        if (text_is(ledger->rows.items[i].group, group)) bytes += ledger->rows.items[i].bytes;
    return bytes;
}

static const char *phrase_peak(struct phrases *phrases, const struct ledger *ledger) {
    double used = 0;
    for (size_t i = 0; i < ledger->rows.count; i++)
        if (!text_is(ledger->rows.items[i].group, "free")) used += ledger->rows.items[i].bytes;
    const char *parts = "";
    for (size_t i = 0; i < COUNT_OF(PEAK_GROUPS); i++) {
        double bytes = group_bytes(ledger, PEAK_GROUPS[i].group);
        if (bytes > used / 100)
            parts = phrase_join(phrases, parts, ", ",
                                phrase(phrases, "%s %s", PEAK_GROUPS[i].name, bytes_text(bytes).text));
    }
    const char *text = ledger->device < 0 ? "host" : phrase(phrases, "GPU %d", ledger->device);
    text = phrase(phrases, "%s: %s", text, bytes_text(used).text);
    if (isfinite(ledger->total_bytes)) text = phrase(phrases, "%s of %s", text, bytes_text(ledger->total_bytes).text);
    return *parts ? phrase(phrases, "%s (%s)", text, parts) : text;
}

static const char *with_largest_parts(struct phrases *phrases, const char *peak, const ledger_rows *parts) {
    enum { MOST_NAMED = 3 };
    text_list named = phrase_parts(phrases, parts);
    if (named.count > MOST_NAMED) named.count = MOST_NAMED;
    peak = phrase_join(phrases, peak, ": ", phrase_list(phrases, &named));
    free(named.items);
    return peak;
}

text_list phrase_peaks(struct phrases *phrases, const struct model *model, const struct verdict *verdict) {
    text_list peaks = {0};
    bool has_host = false;
    for (size_t i = 0; i < verdict->peaks.count; i++) {
        *LIST_PUSH(&peaks) =
            with_largest_parts(phrases, phrase_peak(phrases, verdict->peaks.items[i]), &verdict->peaks.items[i]->parts);
        has_host |= verdict->peaks.items[i]->device < 0;
    }
    double gpu = model && peaks.count == (size_t)has_host ? job_gpu_peak(model) : NAN;
    if (gpu > 0) *LIST_PUSH(&peaks) = phrase(phrases, "GPU: %s", bytes_text(gpu).text);
    double host = model && !has_host ? job_host_peak(model) : NAN;
    if (host > 0)
        *LIST_PUSH(&peaks) =
            with_largest_parts(phrases, phrase(phrases, "host: %s", bytes_text(host).text), &verdict->host_parts);
    return peaks;
}

text_list phrase_gaps(struct phrases *phrases, const struct verdict *verdict) {
    enum { MOST_NAMED = 3 };
    const struct not_checked *all = verdict->not_checked.items;
    text_list gaps = {0};
    for (size_t i = 0; i < verdict->not_checked.count; i++) {
        size_t first = 0, count = 0;
        while (!text_is(all[first].why, all[i].why)) first++;
        if (first < i) continue;
        const char *things = "";
        for (size_t j = i; j < verdict->not_checked.count; j++)
            if (text_is(all[j].why, all[i].why) && count++ < MOST_NAMED)
                things = phrase_join(phrases, things, ", ", all[j].what);
        if (count > MOST_NAMED) things = phrase(phrases, "%s and %zu more", things, count - MOST_NAMED);
        *LIST_PUSH(&gaps) = phrase_join(phrases, things, ": ", all[i].why);
    }
    return gaps;
}

bool job_failed(const struct model *model) {
    const struct process *first = model ? model_process(model, 1) : NULL;
    if (!first || first->row.exit_code <= 0) return false;
    // A program that is told to stop often ends with a status of its own.
    for (size_t i = 0; i < model->events.count; i++)
        if (text_is(model->events.items[i]->kind, EVENT_SIGNAL)) return false;
    return true;
}

const char *phrase_tally(struct phrases *phrases, const struct model *model, const struct verdict *verdict) {
    const char *text = "";
    for (enum severity severity = SEVERITY_ERROR; severity > SEVERITY_NOTE; severity--) {
        size_t count = 0;
        for (size_t i = 0; i < verdict->findings.count; i++) count += verdict->findings.items[i]->severity == severity;
        if (count)
            text = phrase_join(phrases, text, " and ",
                               phrase(phrases, "%zu %s%s", count, severity_name(severity), count > 1 ? "s" : ""));
    }
    if (*text) return text;
    for (size_t i = 0; i < verdict->findings.count && !model_fact(model, 0, FACT_FINISHED); i++)
        if (finding_is(verdict->findings.items[i], TRAIT_LEAK)) return "memory grows, but it is too early for an alarm";
    for (size_t i = 0; i < verdict->findings.count && !job_failed(model); i++)
        if (finding_is(verdict->findings.items[i], TRAIT_IDLE_GPU)) return "no alarm, but the GPU was mostly idle";
    for (size_t i = 0; i < verdict->findings.count && !job_failed(model); i++) {
        if (finding_is(verdict->findings.items[i], TRAIT_SURVIVED)) return "no alarm, but a part of the job died";
        if (finding_is(verdict->findings.items[i], TRAIT_STALL | TRAIT_GOES_ON))
            return "no alarm, but the job may be stuck";
    }
    return job_failed(model) ? "nothing that it checks explains the failure" : "no problems found";
}

const char *phrase_ending(struct phrases *phrases, const struct row_process *process) {
    int signal = process->signal;
    if (signal > 0 && signal < (int)COUNT_OF(SIGNAL_NAMES) && SIGNAL_NAMES[signal])
        return phrase(phrases, "was ended by %s", SIGNAL_NAMES[signal]);
    if (signal > 0) return phrase(phrases, "was ended by signal %d", signal);
    if (process->exit_code >= 0) return phrase(phrases, "exited with status %d", process->exit_code);
    return isnan(process->ended) ? "was still running" : "ended";
}

const char *phrase_outcome(struct phrases *phrases, const struct model *model) {
    const struct process *first = model_process(model, 1);
    if (!first) return "the recording holds no process";
    if (model_fact(model, 0, FACT_KILLED_ON_STALL))
        return phrase(phrases, "--kill-on-stall ended the job after %s", seconds_text(process_end(model, first)).text);
    return phrase(phrases, "the job %s after %s", phrase_ending(phrases, &first->row),
                  seconds_text(process_end(model, first)).text);
}
