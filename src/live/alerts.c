#include "live/alerts.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "base/printable.h"
#include "base/units.h"
#include "report/text.h"
#include "verdict/alerts.h"

// Growth near a threshold comes and goes from one look to the next, so it must stay away this long to be withdrawn.
static const double WITHDRAW_AFTER = 30;
// After so many returns an alarm is left to the final verdict. A stall is news each time.
enum { MAX_ANNOUNCEMENTS = 2, MOST_ALERTS = 200, MOST_WAITING_BYTES = 1 << 16 };

struct alert {
    struct row *row;
    bool is_stall;
    double last_seen;
};

static void save(struct alerts *alerts, struct alert *alert, struct row_alert row) {
    struct row *copy = row_clone(&(struct row){ROW_ALERT, .alert = row});
    free(alert->row);
    alert->row = copy;
    alerts->sink.put(alerts->sink.context, copy);
}

// A program that draws the whole screen reads single keys, and takes over line ends or Ctrl-C. A prompt does not.
static bool screen_is_taken(void) {
    struct termios modes;
    return tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_lflag & ICANON) &&
           (!(modes.c_oflag & OPOST) || !(modes.c_oflag & ONLCR) || !(modes.c_lflag & ISIG));
}

// In one write, so that the job's own output does not land in the middle of it.
static void print_waiting(struct alerts *alerts) {
    if (!alerts->waiting.length || screen_is_taken()) return;
    fwrite(alerts->waiting.data, 1, alerts->waiting.length, stderr);
    buffer_free(&alerts->waiting);
}

static void announce(struct alerts *alerts, const struct finding *finding, double now) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = alerts->waiting.length < MOST_WAITING_BYTES ? open_memstream(&text, &length) : NULL;
    if (!out) return;
    fprintf(out, "\ngpuwhy, %s into the run:\n", seconds_text(now).text);
    report_text_finding(out, text_style_for(stderr), finding);
    fclose(out);
    buffer_add(&alerts->waiting, text, length);
    free(text);
}

static void raise_alert(struct alerts *alerts, const struct finding *finding, double now) {
    bool is_stall = finding_is(finding, TRAIT_STALL);
    int announcements = 0;
    for (size_t i = 0; i < alerts->raised.count; i++) {
        struct alert *alert = &alerts->raised.items[i];
        if (!alert_is_of(&alert->row->alert, finding)) continue;
        announcements++;
        if (!isnan(alert->row->alert.withdrawn)) continue;
        alert->last_seen = now;
        return;
    }
    if (announcements >= MAX_ANNOUNCEMENTS && !is_stall) return;
    announce(alerts, finding, now);
    // The latest takes the place of the last, so that a job that stalls for ever more times has a bounded record.
    struct alert *alert =
        alerts->raised.count < MOST_ALERTS ? LIST_PUSH(&alerts->raised) : &alerts->raised.items[MOST_ALERTS - 1];
    const struct frame *where = finding->location.where;
    alert->is_stall = is_stall;
    alert->last_seen = now;
    save(alerts, alert,
         (struct row_alert){(int)alerts->raised.count, now, NAN, finding->id, finding->cause, finding->summary,
                            where ? where->file : NULL, where ? where->line : 0, NULL});
}

static void withdraw_if_over(struct alerts *alerts, struct alert *alert, const struct verdict *verdict, double now) {
    struct row_alert row = alert->row->alert;
    if (!isnan(row.withdrawn) || now - alert->last_seen <= (alert->is_stall ? 0 : WITHDRAW_AFTER)) return;
    row.withdrawn = now;
    row.reason = alert->is_stall ? "the job resumed" : alert_withdrawal(verdict, &alert->row->alert);
    if (!row.reason) return;
    char *news = alert->is_stall ? xprintf("the job has resumed, %s into the run", seconds_text(now).text)
                                 : xprintf("the %s alert is withdrawn, %s into the run: %s", row.finding,
                                           seconds_text(now).text, row.reason);
    if (alerts->waiting.length < MOST_WAITING_BYTES) {
        buffer_add_text(&alerts->waiting, "gpuwhy: ");
        printable_add(&alerts->waiting, news);
        buffer_add_text(&alerts->waiting, "\n");
    }
    free(news);
    save(alerts, alert, row);
}

void alerts_update(struct alerts *alerts, const struct verdict *verdict, double now) {
    for (size_t i = 0; i < verdict->findings.count; i++) {
        const struct finding *finding = verdict->findings.items[i];
        if (finding_is(finding, TRAIT_DOUBTFUL) && !alerts->has_shown_doubt) {
            alerts->has_shown_doubt = true;
            announce(alerts, finding, now);
        }
        if (finding->severity != SEVERITY_NOTE) raise_alert(alerts, finding, now);
    }
    for (size_t i = 0; i < alerts->raised.count; i++) withdraw_if_over(alerts, &alerts->raised.items[i], verdict, now);
    print_waiting(alerts);
}

void alerts_free(struct alerts *alerts) {
    buffer_free(&alerts->waiting);
    for (size_t i = 0; i < alerts->raised.count; i++) free(alerts->raised.items[i].row);
    free(alerts->raised.items);
}
