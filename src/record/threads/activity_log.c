#include "record/threads/activity_log.h"

#include <math.h>
#include <stdlib.h>

#include "base/strings.h"
#include "schema/names_threads.h"

static const double WINDOW_SECONDS = 2, LONGEST_SEND_DELAY = 15, ROUNDING = 1e-6;

struct logged_activity {
    struct row_activity row; // owns its name, call and detail; the state and the object are constants
    double sent_to;          // NAN if the sink has not got the row as it is
    int outline;
};

static uint64_t subject_of(const struct row_activity *row) {
    uint64_t hash =
        hash_number(hash_number(hash_number(0, (uint64_t)row->thread), (uint64_t)row->stack), (uint64_t)row->peer);
    return hash_text(hash_text(hash_text(hash_text(hash, row->state), row->call), row->object), row->detail);
}

static bool is_unbroken(const struct row_activity *row) {
    return row->seconds >= (row->to - row->from) * (1 - ROUNDING) - ROUNDING;
}

static void release_text(struct row_activity *row) {
    free((void *)row->thread_name);
    free((void *)row->call);
    free((void *)row->detail);
    row->thread_name = row->call = row->detail = NULL;
}

void activity_log_add(struct activity_log *log, struct activity_book *book, const struct row_activity *seen,
                      int outline) {
    if (!(seen->to > seen->from)) return;
    uint64_t subject = subject_of(seen), place = map_get(&log->latest, subject);
    struct row_activity *row = place ? &log->rows.items[place - 1].row : NULL;
    bool goes_on = row && row->to == seen->from && is_unbroken(row);
    if (!row || !(goes_on || seen->to - row->from <= WINDOW_SECONDS)) {
        struct logged_activity *added = LIST_PUSH(&log->rows);
        *added = (struct logged_activity){*seen, NAN, outline};
        row = &added->row;
        row->id = book->free_ids.count ? book->free_ids.items[--book->free_ids.count] : ++book->last_id;
        row->thread_name = xstrdup(seen->thread_name);
        row->call = xstrdup(seen->call);
        row->detail = xstrdup(seen->detail);
        row->seconds = 0;
        map_set(&log->latest, subject, log->rows.count);
    }
    row->to = seen->to;
    row->seconds += seen->to - seen->from;
}

static void send(const struct activity_book *book, const struct row_activity *row) {
    book->sink.put(book->sink.context, &(struct row){.kind = ROW_ACTIVITY, .activity = *row});
}

void activity_log_send(struct activity_log *log, struct activity_book *book, bool all) {
    double delay = fmin(book->stall_after / 8, LONGEST_SEND_DELAY);
    for (size_t i = 0; i < log->rows.count; i++) {
        struct logged_activity *logged = &log->rows.items[i];
        const struct row_activity *row = &logged->row;
        if (logged->sent_to == row->to) continue;
        if (!all && !row->is_main && row->to - row->from > WINDOW_SECONDS && row->to - logged->sent_to < delay)
            continue;
        send(book, row);
        logged->sent_to = row->to;
    }
}

static void absorb(struct logged_activity *kept, struct logged_activity *gone, struct activity_book *book) {
    kept->row.from = fmin(kept->row.from, gone->row.from);
    kept->row.to = fmax(kept->row.to, gone->row.to);
    kept->row.seconds += gone->row.seconds;
    kept->sent_to = NAN;
    gone->row.seconds = 0;
    send(book, &gone->row);
    *LIST_PUSH(&book->free_ids) = gone->row.id;
    release_text(&gone->row);
}

struct merging {
    double now;
    double share_of_age;  // a window is about this share of its age long
    double least_seconds; // a shorter row loses its stack and its thread
    double least_whole;   // a shorter row keeps only the outline of its stack
    bool spares_waits;    // those long enough to explain a stall
};

static void blur(struct logged_activity *logged) {
    struct row_activity *row = &logged->row;
    release_text(row);
    row->stack = 0;
    row->peer = 0;
    row->object = NULL;
    if (!row->is_main) row->thread = 0;
    if (!text_is(row->state, STATE_RUNNING)) row->state = STATE_SLEEPING;
    logged->sent_to = NAN;
}

static void merge(struct activity_log *log, struct activity_book *book, struct merging how) {
    struct map groups = {0};
    size_t kept = 0;
    for (size_t i = 0; i < log->rows.count; i++) {
        struct logged_activity *logged = &log->rows.items[i];
        const struct row_activity *row = &logged->row;
        if (row->seconds < how.least_whole && row->to < how.now - WINDOW_SECONDS && logged->outline && row->stack &&
            row->stack != logged->outline)
            logged->row.stack = logged->outline, logged->sent_to = NAN;
        if (row->seconds < how.least_seconds && row->to < how.now - WINDOW_SECONDS) blur(logged);
        bool is_spared = how.spares_waits && row->seconds >= book->stall_after / 4 && is_unbroken(row);
        double level = ceil(log2(fmax((how.now - row->to) * how.share_of_age, WINDOW_SECONDS)));
        uint64_t window = (uint64_t)(fmax(row->to, 0) / exp2(level));
        uint64_t group = hash_number(hash_number(subject_of(row), (uint64_t)level), window);
        uint64_t place = is_spared ? 0 : map_get(&groups, group);
        if (place) {
            absorb(&log->rows.items[place - 1], logged, book);
            continue;
        }
        log->rows.items[kept++] = *logged;
        if (!is_spared) map_set(&groups, group, kept);
    }
    log->rows.count = kept;
    map_free(&groups);
}

void activity_log_shrink(struct activity_log *log, struct activity_book *book, size_t limit, double now) {
    enum { WINDOW_ROUNDS = 3, WAIT_SPARING_ROUNDS = 12, MOST_ROUNDS = 40 };
    if (log->rows.count <= limit) return;
    // First the windows widen and rare stacks are cut to their outlines; then ever longer rows give up their place.
    struct merging how = {.now = now, .share_of_age = 0.125};
    for (int round = 0; round < MOST_ROUNDS && log->rows.count > limit * 3 / 4; round++) {
        how.spares_waits = round < WAIT_SPARING_ROUNDS;
        how.least_whole = round ? fmax(1, 4 * how.least_seconds) : 0;
        if (round < WINDOW_ROUNDS)
            how.share_of_age *= 2;
        else
            how.least_seconds = how.least_seconds > 0 ? how.least_seconds * 2 : 0.15;
        merge(log, book, how);
    }
    map_free(&log->latest);
    for (size_t i = 0; i < log->rows.count; i++) {
        uint64_t subject = subject_of(&log->rows.items[i].row), other = map_get(&log->latest, subject);
        if (!other || log->rows.items[other - 1].row.to < log->rows.items[i].row.to)
            map_set(&log->latest, subject, i + 1);
    }
}

void activity_log_free(struct activity_log *log) {
    for (size_t i = 0; i < log->rows.count; i++) release_text(&log->rows.items[i].row);
    free(log->rows.items);
    map_free(&log->latest);
    *log = (struct activity_log){0};
}
