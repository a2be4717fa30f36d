// The job can write anything to its slot. An input is a list of edits to a plausible slot, which is read between them
// as the supervisor reads it; the rows go on to the detectors and a report.
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/strings.h"
#include "record/private.h"
#include "record/slot/reader.h"
#include "report/text.h"
#include "rules/stalled/collectives.h"
#include "verdict/verdict.h"

enum { MAX_READS = 6 };

struct edit {
    uint8_t table;
    uint8_t place[2];
    uint8_t bytes[4];
};

#define TABLE(field, bytes) \
    { offsetof(struct wire_slot, field), (bytes) }
static const struct {
    size_t start, bytes;
} TABLES[] = {
    TABLE(exit_code_plus_one, offsetof(struct wire_slot, devices) - offsetof(struct wire_slot, exit_code_plus_one)),
    TABLE(devices, 2 * sizeof(struct wire_device)),
    TABLE(facts, 4 * sizeof(struct wire_fact)),
    TABLE(counters, 4 * sizeof(struct wire_counter)),
    TABLE(threads, sizeof(struct wire_thread)),
    TABLE(modules, 4 * sizeof(struct wire_module)),
    TABLE(events[1], 200),
    TABLE(events[2], 200),
    TABLE(events[3], 200),
    TABLE(events[4], 200),
    TABLE(recent_launches, 4 * sizeof(struct wire_launch)),
    TABLE(streams, 2 * sizeof(struct wire_stream)),
    TABLE(standard_error, 128),
    TABLE(at_device_assert, 128),
    TABLE(tracebacks[1], 256),
    TABLE(tracebacks[2], 256),
    TABLE(kernels, 4 * sizeof(struct wire_kernel)),
    TABLE(sites, 5 * sizeof(struct wire_site)),
    TABLE(transitions, 4 * sizeof(struct wire_transition)),
    TABLE(python_lines, 4 * sizeof(struct wire_python_line)),
    TABLE(frames, 8 * sizeof(wire_frame)),
    TABLE(strings, 64),
    TABLE(strings[WIRE_STRING_BYTES - 8], 8),
    TABLE(snapshots[1], 128),
    TABLE(communicator_count, 4),
    TABLE(in_collective, sizeof(struct wire_thread)),
    TABLE(communicators[0], 128),
    TABLE(communicators[1], 128),
    TABLE(communicators[0].transfers, 4 * sizeof(struct wire_transfers)),
};

static void fill_endings(struct wire_slot *slot) {
    static const char WORDS[] = "a.cu:3: void f(): block: [0,0,0], thread: [0,0,0] Assertion `x` failed.\n";
    static const char TRACEBACK[] = "Traceback (most recent call last):\n  File \"/no/a.py\", line 3, in f\nError: a\n"
                                    "  File \"/no/b.py\", line 4, in g\nOSError: b\n";
    memcpy(slot->standard_error.text, WORDS, sizeof WORDS);
    slot->standard_error.bytes = sizeof WORDS - 1;
    memcpy(&slot->at_device_assert, &slot->standard_error, sizeof slot->standard_error);
    for (uint32_t i = 1; i <= 2; i++) {
        struct wire_traceback *traceback = &slot->tracebacks[i];
        memcpy(traceback->text, TRACEBACK, sizeof TRACEBACK);
        traceback->length = sizeof TRACEBACK - 1;
        traceback->number = slot->traceback_count = traceback->site = i;
        traceback->kind = i == 1 ? WIRE_UNCAUGHT : WIRE_PRINTED;
        slot->recent_launches[slot->launches++] = (struct wire_launch){.kernel = i, .site = i};
    }
    slot->events[3] = (struct wire_event){.number = 3, .code = ENOSPC, .site = 1, .kind = "no-room", .text = "/no/c"};
    slot->events[4] = (struct wire_event){.number = 4, .code = SIGABRT, .bytes = sizeof WORDS - 1, .kind = "raised"};
    slot->event_count = 4;
}

static void fill_collectives(struct wire_slot *slot) {
    for (int32_t rank = 0; rank < 2; rank++) {
        struct wire_communicator *end = &slot->communicators[slot->communicator_count++];
        *end = (struct wire_communicator){.id = 7 + (uint64_t)rank, .rank = rank, .size = 2, .transfer_count = 1};
        while (end->count < 3) end->calls[end->count++] = (struct wire_collective){9, 1, -1, WIRE_ALL_REDUCE, 7};
        end->transfers[1][1] = (struct wire_transfers){1, {9, 2, !rank, WIRE_RECEIVE, 7}};
    }
}

static void fill(struct wire_slot *slot) {
    enum { PYTHON_FILE = 1, FUNCTION = 10, MODULE = 15, KEY = 27, END = 36, SITES = 4 };
    memcpy(slot->strings, "\0/no/a.py\0step\0/no/libb.so\0some.key", END);
    slot->string_bytes = END;
    slot->python_lines[slot->python_line_count++] = (struct wire_python_line){PYTHON_FILE, FUNCTION, 3, 1, 2};
    slot->modules[slot->module_count++] = (struct wire_module){MODULE, 0};
    slot->frames[0] = 1ULL << WIRE_MODULE_SHIFT | 0x1000;
    slot->frame_count = 2;
    for (uint32_t i = 1; i < SITES; i++) {
        const uint8_t kinds[SITES] = {0, SITE_ALLOCATION, SITE_TENSOR, SITE_HEAP};
        slot->sites[i] = (struct wire_site){.bytes = {9, 0, 9},
                                            .count = {1, 0, 1},
                                            .created = 1,
                                            .native_depth = 1,
                                            .python_depth = 1,
                                            .kind = kinds[i]};
        slot->snapshots[1].holdings[slot->snapshots[1].count++] = (struct wire_holding){i, 9, 1};
    }
    slot->site_count = SITES;
    for (uint32_t i = 0; i < SITES; i++)
        slot->transitions[slot->transition_count++] = (struct wire_transition){i, i % (SITES - 1) + 1, 5};
    slot->devices[0] = (struct wire_device){.has_uuid = 1, .total_bytes = 100, .peak_load = 18, .peak_number = 1};
    slot->facts[slot->fact_count++] = (struct wire_fact){KEY, FUNCTION};
    slot->counters[slot->counter_count++] = (struct wire_counter){"pytorch.reserved", 0, 50};
    slot->events[1] =
        (struct wire_event){.number = 1, .bytes = 70, .total_bytes = 100, .snapshot = 1, .site = 1, .kind = "gpu-oom"};
    slot->events[2] =
        (struct wire_event){.number = 2, .code = 710, .site = 2, .kind = "cuda-error", .name = "cuLaunchKernel"};
    slot->threads[0] = (struct wire_thread){.id = 1, .call = FUNCTION, .since_nanoseconds = 1};
    fill_endings(slot);
    fill_collectives(slot);
    slot->snapshots[1].number = slot->snapshot_count = 1;
}

static void put(void *model, const struct row *row) {
    model_put(model, row);
}

static void read_once(struct recorder *recorder, struct member *member, bool last) {
    double seconds;
    recorder->now += 3;
    slot_read(member->own->reader, last);
    member_gpu_wait(member, 1, &seconds);
    member_last_kernel(member);
    record_row(recorder, &(struct row){ROW_CLOCK, .clock = recorder->now});
}

static void judge(const struct model *model) {
    struct verdict verdict = {0};
    char *text = NULL;
    size_t length = 0;
    judge_run(model, (struct judge_options){.from = NAN, .to = NAN}, &verdict);
    // There are no threads here, so no stall leads to the comparison of the ranks' calls.
    list_communicators(&(struct rule_context){model, .verdict = &verdict}, NULL);
    struct finding *stall = verdict_add(&verdict, "stalled", "collective", SEVERITY_ERROR);
    stall->traits = TRAIT_COLLECTIVE;
    stall->summary = "waits";
    explain_collectives(&verdict, stall);
    FILE *out = open_memstream(&text, &length);
    report_text(out, (struct text_style){.width = 80}, model, &verdict);
    fclose(out);
    if (memchr(text, '\033', length)) abort();
    free(text);
    verdict_free(&verdict);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    // What lies past the slot cannot be read.
    char *memory = mmap(NULL, 2 * WIRE_SLOT_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, WIRE_SLOT_BYTES, PROT_READ | PROT_WRITE) != 0) abort();
    struct model *model = model_new();
    struct recorder_private own = {.options.sink = {put, model}, .devices_known = true};
    struct recorder recorder = {.own = &own, .symbols = symbols_new(INFINITY)};
    struct member_private member_own = {0};
    struct member member = {.slot = (struct wire_slot *)memory, .own = &member_own};
    member.row =
        (struct row_process){.id = next_id(&recorder, ROW_PROCESS), .in_job = true, .hooked = true, .name = "job"};
    record_process(&recorder, &member);
    fill(member.slot);
    member_own.reader = slot_reader_new(&recorder, &member, 0);

    struct edit edit;
    for (size_t at = 0, reads = 0; at + sizeof edit <= size; at += sizeof edit) {
        memcpy(&edit, data + at, sizeof edit);
        size_t table = edit.table % (COUNT_OF(TABLES) + 1), place = edit.place[0] | (size_t)edit.place[1] << 8;
        if (table < COUNT_OF(TABLES))
            memcpy(memory + TABLES[table].start + place * 4 % TABLES[table].bytes, edit.bytes, sizeof edit.bytes);
        else if (reads++ < MAX_READS)
            read_once(&recorder, &member, false);
    }
    read_once(&recorder, &member, true);
    slot_reader_clear(member_own.reader);
    member.row.ended = recorder.now;
    member.row.exit_code = size % 2 ? 1 : -1;
    record_process(&recorder, &member);
    judge(model);

    slot_reader_free(member_own.reader);
    free(member_own.text.name);
    emit_release(&recorder);
    symbols_free(recorder.symbols);
    model_free(model);
    munmap(memory, 2 * WIRE_SLOT_BYTES);
    return 0;
}
