#include "live/alerts.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/map.h"
#include "base/strings.h"
#include "base/units.h"
#include "report/text.h"

// Growth near a threshold comes and goes from one look to the next, so it must stay away this long to be withdrawn.
static const double WITHDRAW_AFTER = 30;
// After so many returns an alarm is left to the final verdict. A stall is news each time.
enum { MAX_ANNOUNCEMENTS = 2 };

struct alert {
    uint64_t key;
    const char *id;
    bool active;
    int announcements;
    double last_seen;
};

static bool is_stall(const char *id) {
    return text_is(id, "stalled");
}

// A job has one stall at a time, whichever thread is blamed; and its idle GPU stays the same news as its lines vary.
static uint64_t key_of(const struct finding *finding) {
    uint64_t key = hash_text(0, finding->id);
    if (!text_ends(finding->id, "-leak")) return key;
    return hash_number(hash_text(key, finding->cause), frame_line_key(finding->location.where));
}

static struct alert *alert_for(struct alerts *alerts, const struct finding *finding) {
    uint64_t key = key_of(finding);
    for (size_t i = 0; i < alerts->raised.count; i++)
        if (alerts->raised.items[i].key == key) return &alerts->raised.items[i];
    struct alert *alert = LIST_PUSH(&alerts->raised);
    *alert = (struct alert){.key = key, .id = finding->id};
    return alert;
}

static void announce(const struct finding *finding, double now) {
    // In one write, so that the job's own output does not land in the middle of it.
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out) return;
    fprintf(out, "\ngpuwhy, %s into the run:\n", seconds_text(now).text);
    report_text_finding(out, text_style_for(stderr), finding);
    fclose(out);
    fwrite(text, 1, length, stderr);
    free(text);
}

void alerts_update(struct alerts *alerts, const struct verdict *verdict, double now) {
    for (size_t i = 0; i < verdict->findings.count; i++) {
        const struct finding *finding = verdict->findings.items[i];
        // It is no alarm, but whoever knows the job can tell at a glance whether it should be one.
        if (finding_number(finding, "may_be_working") > 0 && !alerts->has_shown_doubt) {
            alerts->has_shown_doubt = true;
            announce(finding, now);
        }
        if (finding->severity == SEVERITY_NOTE) continue;
        struct alert *alert = alert_for(alerts, finding);
        alert->last_seen = now;
        if (alert->active || (alert->announcements >= MAX_ANNOUNCEMENTS && !is_stall(alert->id))) continue;
        alert->active = true;
        alert->announcements++;
        announce(finding, now);
    }
    for (size_t i = 0; i < alerts->raised.count; i++) {
        struct alert *alert = &alerts->raised.items[i];
        if (!alert->active || now - alert->last_seen <= (is_stall(alert->id) ? 0 : WITHDRAW_AFTER)) continue;
        alert->active = false;
        if (is_stall(alert->id))
            complain("the job has resumed, %s into the run", seconds_text(now).text);
        else
            complain("the %s alert is withdrawn, %s into the run: %s", alert->id, seconds_text(now).text,
                     text_ends(alert->id, "-leak") ? "the growth has stopped" : "it no longer holds");
    }
}

void alerts_free(struct alerts *alerts) {
    free(alerts->raised.items);
}
