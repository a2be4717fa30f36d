// What the detectors say of a run. A verdict owns all its text, so it outlives the model. Text may come from the job:
// each report format escapes it.
#pragma once
#include "base/alloc.h"
#include "base/arena.h"
#include "base/frame.h"

enum severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR };

struct location {
    const char *label;         // what this place is, for a finding's further locations
    const struct frame *where; // NULL when there is no stack
    const struct frame *stack; // innermost first
    size_t depth;
    int process, pid; // 0 when it concerns no one process
    const char *process_name;
    int device; // -1 for none
};

struct evidence {
    const char *key;
    const char *text; // if NULL, the value is `number`, where NAN is unknown
    double number;
};

struct ledger_row {
    // tensors, cache, direct, driver, job-process, other-process, free, unattributed; for the host, process and shared
    const char *group;
    const char *label;
    const struct frame *where; // may be NULL
    int pid;
    double bytes;
};

// Who holds a device's memory, or the host's (device -1), at one time. The rows add up to the total.
struct ledger {
    int device;
    double time, total_bytes;
    LIST(struct ledger_row) rows;
};

typedef LIST(const char *) text_list;

struct finding {
    const char *id, *cause;
    enum severity severity;
    const char *summary, *fix;
    struct location location;
    LIST(struct location) related;  // the other side of a deadlock, the failed request of a leak
    LIST(struct evidence) evidence; // for programs
    text_list details;              // the evidence in sentences, for people
    text_list notes;
    struct ledger *ledger; // may be NULL
    double from, to;       // when it held; equal for an instant, NAN for the whole run
    struct {
        const char *metric; // NULL unless something grows: the series that shows it, and the line through from..to
        int process, site, device;
        double start_value, slope;
    } fit;
    const char *ranks, *hosts; // in a verdict on several recordings: "0-63"
};

struct not_checked {
    const char *what, *why;
};

struct verdict {
    LIST(struct finding *) findings; // worst first
    LIST(struct not_checked) not_checked;
    text_list checked;                     // "GPU memory", "stalls"
    text_list cleared;                     // what looks alarming and is not, in sentences
    LIST(struct ledger *) peaks;           // a ledger per device that the job used, at its peak
    LIST(struct finding *) owned_findings; // removed ones too, so that pointers to them stay good
    LIST(struct ledger *) owned_ledgers;
    struct arena arena;
};

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

// `id`, `cause`, `key` and `group` must be constants. All other text is copied.
struct finding *verdict_add(struct verdict *verdict, const char *id, const char *cause, enum severity severity);
void verdict_remove(struct verdict *verdict, struct finding *finding);
struct finding *verdict_alarm(const struct verdict *verdict, const char *id); // the first above a note; any id if NULL
void verdict_not_checked(struct verdict *verdict, const char *what, const char *why_format, ...) PRINTF_LIKE(3);
void verdict_sort(struct verdict *verdict);
void verdict_free(struct verdict *verdict);

const char *verdict_text(struct verdict *verdict, const char *format, ...) PRINTF_LIKE(2);
// Appends a sentence to a finding's details or notes, or to the verdict's lists, unless it is there already.
void verdict_say(struct verdict *verdict, text_list *list, const char *format, ...) PRINTF_LIKE(3);
struct frame verdict_copy_frame(struct verdict *verdict, const struct frame *frame);
struct ledger *verdict_new_ledger(struct verdict *verdict, int device, double time, double total_bytes);

// Setting a key again replaces its value.
void evidence_number(struct finding *finding, const char *key, double number);
void evidence_text(struct verdict *verdict, struct finding *finding, const char *key, const char *text);
double finding_number(const struct finding *finding, const char *key); // NAN when absent

const char *severity_name(enum severity severity);
