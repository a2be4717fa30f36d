// Follows the job's processes through fork, exec and exit. Hooked ones announce themselves through their slots, however
// short their lives; the others are found in /proc.
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "base/units.h"
#include "probe/source/redact.h"
#include "record/environment/identity.h"
#include "record/job/commands.h"
#include "record/private.h"
#include "record/slot/reader.h"
#include "schema/names.h"

enum { PAST_KEPT = 512, FORGET_AT_ONCE = 128, MAX_COMMAND_BYTES = 8192, MAX_DEPTH = 256 };
static const double TIME_TO_HOOK = 2, SCAN_INTERVAL = 0.45, RESCAN_INTERVAL = 5;

struct member *recorder_member(const struct recorder *recorder, int pid) {
    return (struct member *)map_get(&recorder->own->members_by_pid, (uint64_t)pid);
}

static bool is_gpuwhy_run(const char *arguments, size_t length) {
    size_t first = strnlen(arguments, length) + 1;
    return first + 4 <= length && text_is(path_name(arguments), "gpuwhy") && memcmp(arguments + first, "run", 4) == 0;
}

static void set_command(struct recorder *recorder, struct member *member, const char *arguments, size_t length) {
    struct member_private *own = member->own;
    if (!length) return;
    struct buffer command = {0};
    redact_command(&command, arguments, length);
    free(own->text.command);
    member->row.command = own->text.command = command.data;
    if (!own->named) {
        free(own->text.name);
        member->row.name = own->text.name = process_short_name(arguments, length);
    }
    own->is_supervisor = is_gpuwhy_run(arguments, length);
    if (!own->is_supervisor) return;
    record_fact(recorder, 0, FACT_NOT_CHECKED "a nested job", "another `gpuwhy run` inside this one records it");
    record_fact(recorder, 0, FACT_STALL_AFTER, "1e18"); // its progress cannot be seen from here
}

static void read_command(struct recorder *recorder, struct member *member) {
    struct buffer arguments = {0};
    file_read(&arguments, MAX_COMMAND_BYTES, "/proc/%d/cmdline", member->row.pid);
    set_command(recorder, member, arguments.data, arguments.length);
    buffer_free(&arguments);
}

static struct member *add_member(struct recorder *recorder, int pid, int parent_pid, double started) {
    struct member *member = xcalloc(1, sizeof *member);
    const struct member *parent = recorder_member(recorder, parent_pid);
    member->own = xcalloc(1, sizeof *member->own);
    member->own->image_since = started;
    member->own->text.user = recorder->attached ? process_user(pid) : xstrdup(recorder->own->user);
    member->row = (struct row_process){.id = next_id(recorder, ROW_PROCESS),
                                       .pid = pid,
                                       .parent = parent ? parent->row.id : 0,
                                       .in_job = true,
                                       .started = started,
                                       .ended = NAN,
                                       .exit_code = -1,
                                       .user = member->own->text.user};
    member->directory = process_directory(pid);
    if (!member->directory && parent) member->directory = xstrdup(parent->directory);
    *LIST_PUSH(&recorder->members) = member;
    map_set(&recorder->own->members_by_pid, (uint64_t)pid, (uint64_t)member);
    return member;
}

void tree_start(struct recorder *recorder) {
    struct recorder_private *own = recorder->own;
    struct process_stat self;
    if (!recorder->attached && process_stat_read(getpid(), &self)) own->own_start_ticks = self.start_ticks;
    own->scanned_at = -INFINITY;
    struct member *root = add_member(recorder, own->options.pid, 0, 0);
    struct buffer arguments = {0};
    for (char **word = own->options.command; word && *word; word++) buffer_add(&arguments, *word, strlen(*word) + 1);
    set_command(recorder, root, arguments.data, arguments.length);
    if (!arguments.length) read_command(recorder, root);
    buffer_free(&arguments);
    record_process(recorder, root);
    record_fact(recorder, 0, FACT_COMMAND, "%s", or_empty(root->row.command));
    if (root->directory) record_fact(recorder, 0, FACT_DIRECTORY, "%s", root->directory);
}

// For a process that has started another program, which freed all that the last one held.
static void drop_slot(struct recorder *recorder, struct member *member) {
    struct member_private *own = member->own;
    if (!member->slot) return;
    slot_read(own->reader, true);
    own->launches_before = slot_reader_clear(own->reader);
    slot_reader_free(own->reader);
    shared_release(recorder->own->options.shared, own->slot_index, member->slot);
    own->reader = NULL;
    member->slot = NULL;
    member->row.hooked = false;
}

struct arrival {
    uint32_t index;
    struct wire_slot *slot;
    uint64_t nanoseconds;
};

static int by_arrival(const void *left, const void *right) {
    uint64_t a = ((const struct arrival *)left)->nanoseconds, b = ((const struct arrival *)right)->nanoseconds;
    return (a > b) - (a < b);
}

static void adopt_slot(struct recorder *recorder, struct arrival arrival) {
    struct wire_slot *slot = arrival.slot;
    int pid = slot->pid;
    if (pid <= 1 || pid == getpid()) {
        shared_unmap(slot);
        return;
    }
    double when = fmin(fmax((double)arrival.nanoseconds / 1e9 - recorder->own->options.started, 0), recorder->now);
    struct member *member = recorder_member(recorder, pid);
    if (member && member->slot && slot->forked) { // the pid has been given out again
        member->own->gone = true;
        member = NULL;
    }
    if (!member) member = add_member(recorder, pid, slot->parent_pid, when);
    if (member->slot) member->execs++;
    drop_slot(recorder, member);
    member->slot = slot;
    member->row.hooked = true;
    member->own->slot_index = arrival.index;
    member->own->reader = slot_reader_new(recorder, member, member->own->launches_before);

    char arguments[sizeof slot->command + 1] = {0};
    memcpy(arguments, slot->command, sizeof slot->command);
    size_t length = sizeof slot->command;
    while (length && !arguments[length - 1]) length--;
    set_command(recorder, member, arguments, length ? length + 1 : 0);
    if (length + 2 >= sizeof slot->command) read_command(recorder, member); // the slot holds only the start
    record_process(recorder, member);
}

static void adopt_slots(struct recorder *recorder) {
    struct shared *shared = recorder->own->options.shared;
    if (!shared) return;
    LIST(struct arrival) arrivals = {0};
    struct wire_slot *slot;
    for (uint32_t index = 0; (slot = shared_take(shared, &index)); index++)
        *LIST_PUSH(&arrivals) = (struct arrival){index, slot, slot->started_nanoseconds};
    if (arrivals.count) qsort(arrivals.items, arrivals.count, sizeof *arrivals.items, by_arrival);
    for (size_t i = 0; i < arrivals.count; i++) adopt_slot(recorder, arrivals.items[i]);
    free(arrivals.items);
    if (shared->header->dropped_processes)
        record_fact(recorder, 0, FACT_NOT_CHECKED "call sites in some processes",
                    "%s found no room; at most %s can be hooked at once%s%s",
                    count_text(shared->header->dropped_processes).text, count_text(shared->slot_count).text,
                    shared->limit ? ", under " : "", or_empty(shared->limit));
}

// True if the process is the job's, in which case it and its ancestors are members afterwards.
static bool adopt_pid(struct recorder *recorder, int pid, struct map *strangers, int depth) {
    struct recorder_private *own = recorder->own;
    const struct member *known = recorder_member(recorder, pid);
    if (known) return !known->own->is_supervisor;
    if (pid == getpid()) return !recorder->attached; // orphans come to us
    struct process_stat stat;
    bool is_ours = pid > 1 && pid != own->options.helper_pid && depth < MAX_DEPTH &&
                   !map_get(&own->strangers, (uint64_t)pid) && process_stat_read(pid, &stat) && stat.state != 'Z' &&
                   !command_owns_session(stat.session) && !command_owns_session(pid) &&
                   adopt_pid(recorder, stat.parent, strangers, depth + 1);
    if (!is_ours) {
        map_set(strangers, (uint64_t)pid, 1);
        return false;
    }
    struct member *member = add_member(recorder, pid, stat.parent, isfinite(own->scanned_at) ? recorder->now : 0);
    read_command(recorder, member);
    if (!member->row.name) member->row.name = member->own->text.name = xstrdup(stat.name);
    record_process(recorder, member);
    return !member->own->is_supervisor;
}

static void scan_proc(struct recorder *recorder) {
    struct recorder_private *own = recorder->own;
    double since = recorder->now - own->scanned_at;
    if (since < SCAN_INTERVAL) return;
    long newest = process_newest_pid();
    if (newest && newest == own->newest_pid && since < RESCAN_INTERVAL) return;
    if (newest < own->newest_pid) map_free(&own->strangers); // pids have wrapped round
    struct map strangers = {0};
    process_list(&own->pids);
    for (size_t i = 0; i < own->pids.count; i++) adopt_pid(recorder, own->pids.items[i], &strangers, 0);
    map_free(&own->strangers);
    own->strangers = strangers;
    own->newest_pid = newest;
    own->scanned_at = recorder->now;
}

static void set_status(struct row_process *row, int wait_status) {
    row->exit_code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1;
    row->signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
}

static bool has_lost_slot(const struct recorder *recorder, const struct member *member) {
    struct buffer maps = {0};
    bool lost = member->slot && file_read(&maps, 1 << 24, "/proc/%d/maps", member->row.pid) && maps.length &&
                !shared_is_mapped(recorder->own->options.shared, member->own->slot_index, maps.data);
    buffer_free(&maps);
    return lost;
}

static void note_new_program(struct recorder *recorder, struct member *member) {
    member->execs++;
    member->own->image_since = recorder->now;
    if (has_lost_slot(recorder, member)) drop_slot(recorder, member);
    read_command(recorder, member);
    char *directory = process_directory(member->row.pid);
    if (directory) free(member->directory);
    if (directory) member->directory = directory;
    record_process(recorder, member);
}

static void note_unhooked(struct recorder *recorder, const struct member *member) {
    if (member->row.hooked || !recorder->own->options.shared) return;
    char *key = xprintf(FACT_NOT_CHECKED "call sites in %s", or_empty(member->row.name));
    record_fact(recorder, member->row.id, key,
                "it ran without gpuwhy's library, as a program does that is static, setuid, built for another C "
                "library, in a container that hides the library, or started with a cleared environment");
    free(key);
}

static void refresh_member(struct recorder *recorder, struct member *member) {
    struct member_private *own = member->own;
    struct process_stat stat;
    own->gone = own->gone || !process_stat_read(member->row.pid, &stat) ||
                stat.start_ticks < recorder->own->own_start_ticks ||
                (own->start_ticks && stat.start_ticks != own->start_ticks);
    if (own->gone) return;
    bool is_new = !own->start_ticks;
    own->start_ticks = stat.start_ticks;
    member->state = stat.state;
    member->threads = stat.threads;
    member->cpu_seconds = stat.cpu_seconds;
    member->minor_faults = stat.minor_faults;
    member->major_faults = stat.major_faults;
    member->resident_bytes = stat.resident_bytes;
    member->virtual_bytes = stat.virtual_bytes;
    if ((stat.state == 'Z' && stat.threads <= 1) || stat.state == 'X') {      // other threads may outlive the first
        if (stat.wait_status > 0) set_status(&member->row, stat.wait_status); // 0 may mean "not permitted"
        own->gone = true;
        return;
    }
    bool has_changed = is_new ? has_lost_slot(recorder, member) : own->image && stat.image && stat.image != own->image;
    if (stat.image) own->image = stat.image;
    const struct member *parent = recorder_member(recorder, stat.parent);
    if (is_new || has_changed) member->is_copy = parent && stat.image && stat.image == parent->own->image;
    if (has_changed) note_new_program(recorder, member);
    if (has_changed || is_new) record_member_identity(recorder, member);
    if (recorder->now - own->image_since > TIME_TO_HOOK) note_unhooked(recorder, member);
    record_sample(recorder, METRIC_CPU_SECONDS, member->row.id, NO_DEVICE, stat.cpu_seconds);
    record_sample(recorder, METRIC_THREADS, member->row.id, NO_DEVICE, stat.threads);
}

void tree_refresh(struct recorder *recorder) {
    struct recorder_private *own = recorder->own;
    adopt_slots(recorder);
    scan_proc(recorder);
    for (size_t i = 0; i < recorder->members.count; i++) refresh_member(recorder, recorder->members.items[i]);
    // A process may have started another program and ended since the first look, and that slot is still its own.
    size_t refreshed = recorder->members.count, kept = 0;
    adopt_slots(recorder);
    for (size_t i = 0; i < recorder->members.count; i++) {
        struct member *member = recorder->members.items[i];
        if (i >= refreshed) refresh_member(recorder, member);
        if (!member->own->gone) {
            recorder->members.items[kept++] = member;
            continue;
        }
        member->row.ended = recorder->now;
        int code = member->slot ? member->slot->exit_code_plus_one : 0;
        if (code > 0 && member->row.exit_code < 0 && !member->row.signal) member->row.exit_code = (code - 1) & 0xFF;
        if (member->row.id == 1) note_unhooked(recorder, member);
        if (recorder_member(recorder, member->row.pid) == member)
            map_set(&own->members_by_pid, (uint64_t)member->row.pid, 0);
        *LIST_PUSH(&own->leaving) = member;
    }
    recorder->members.count = kept;
    record_sample(recorder, METRIC_JOB_PROCESSES, 0, NO_DEVICE, (double)kept);
}

void tree_note_status(struct recorder *recorder, int pid, int wait_status) {
    struct recorder_private *own = recorder->own;
    struct member *member = recorder_member(recorder, pid);
    struct row_process *row = member ? &member->row : NULL;
    for (size_t i = own->leaving.count; !row && i--;)
        if (own->leaving.items[i]->row.pid == pid) row = &own->leaving.items[i]->row;
    for (size_t i = own->past.count; !row && i--;)
        if (own->past.items[i].row.pid == pid) row = &own->past.items[i].row;
    if (!row || (!WIFEXITED(wait_status) && !WIFSIGNALED(wait_status))) return;
    set_status(row, wait_status);
    record_row(recorder, &(struct row){ROW_PROCESS, .process = *row});
}

static void free_text(struct process_text text) {
    free(text.name);
    free(text.command);
    free(text.user);
}

// Those that failed or ran for long are the likeliest to matter to the verdict.
static double worth_of(const struct row_process *row) {
    if (row->id == 1) return INFINITY;
    return (row->ended - row->started + 1) * (row->signal || row->exit_code > 0 ? 1000 : 1);
}

static void forget_some(struct recorder *recorder) {
    struct recorder_private *own = recorder->own;
    struct past_process *past = own->past.items;
    for (int i = 0; i < FORGET_AT_ONCE; i++) {
        size_t least = 0;
        for (size_t at = 1; at < own->past.count - FORGET_AT_ONCE; at++) // the latest always stay
            if (worth_of(&past[at].row) < worth_of(&past[least].row)) least = at;
        record_forget(recorder, past[least].row.id);
        free_text(past[least].text);
        memmove(&past[least], &past[least + 1], (--own->past.count - least) * sizeof *past);
    }
    own->forgotten += FORGET_AT_ONCE;
    record_fact(recorder, 0, FACT_NOT_CHECKED "some ended processes",
                "a recording keeps about %d, so the %s briefest were dropped", PAST_KEPT,
                count_text((double)own->forgotten).text);
}

void tree_retire(struct recorder *recorder, struct member *member) {
    struct recorder_private *own = recorder->own;
    record_process(recorder, member);
    slot_reader_free(member->own->reader);
    if (member->slot && member->own->gone) shared_release(own->options.shared, member->own->slot_index, member->slot);
    if (member->slot && !member->own->gone) shared_unmap(member->slot);
    *LIST_PUSH(&own->past) = (struct past_process){member->row, member->own->text};
    if (own->past.count > PAST_KEPT + FORGET_AT_ONCE && member->own->gone) forget_some(recorder);
    free(member->directory);
    free(member->own);
    free(member);
}

void tree_release(struct recorder *recorder) {
    struct recorder_private *own = recorder->own;
    for (size_t i = 0; i < own->past.count; i++) free_text(own->past.items[i].text);
    free(own->past.items);
    free(own->leaving.items);
    free(own->pids.items);
    free(recorder->members.items);
    map_free(&own->members_by_pid);
    map_free(&own->strangers);
}
