// What the parts of the slot reader share.
#pragma once
#include "record/private.h"
#include "record/slot/reader.h"

// A site of the recording, into which the job's sites that agree in the user's frames are folded.
struct folded_site {
    struct row_site row;
    char *library;
    uint32_t shown; // the member whose stack the row carries
    bool has_bytes;
    struct total {
        double value, low, high;
    } bytes, count;
    double created;
};

struct site_state {
    uint32_t folded; // its place in the list, plus one; 0 until its stack has been resolved
    uint32_t rises;  // ticks at which its floor of live bytes, or of objects, reached a new height
    double highest_floor;
};

struct slot_reader {
    struct recorder *recorder;
    struct member *member;
    struct wire_slot *slot;
    double launches_before;
    uint64_t events_read, tracebacks_read[WIRE_TRACEBACKS];
    bool has_faulted;               // on the GPU
    LIST(struct site_state) states; // by the job's site number
    LIST(struct folded_site) sites;
    struct map sites_by_key;
    struct communicator_state *communicators[WIRE_COMMUNICATORS];
    struct map call_stacks;    // from the job's site number, plus one
    struct loop_finder *loops; // NULL until the process has done any work
    double calls;              // how much, in all
    LIST(struct iterated_loop) iterated;
    struct slot_device {
        bool known;
        int index, peak_event;
        uint64_t peak_number;
        double peak_sent_at;
    } devices[WIRE_DEVICES];
};

static inline uint32_t at_most(uint32_t count, uint32_t limit) {
    return count < limit ? count : limit;
}

// reader.c
double slot_time(const struct slot_reader *reader, uint64_t nanoseconds);
bool slot_name(char *to, const char *from, size_t size); // copies a metric's or an event's name, if it looks like one

// events.c: the caller frees the texts.
void slot_read_events(struct slot_reader *reader);
char *masked_message(const char *text);
char *slot_stderr(const struct wire_stderr *ring, uint64_t end); // what is left of the first `end` bytes

void slot_read_tracebacks(struct slot_reader *reader, bool last);                       // tracebacks.c
void slot_read_collectives(struct slot_reader *reader, bool last);                      // collectives.c
void slot_notice_cuda_error(struct slot_reader *reader, const struct row_event *error); // launches.c

// stacks.c
enum { SLOT_TEXT_BYTES = 4096 };
// Copies a string out of the slot, and gives `text`, or NULL if there is none.
const char *slot_text(const struct wire_slot *slot, wire_string string, char *text, size_t size);
// Gives at most MAX_STACK_FRAMES frames, native and Python together.
size_t slot_stack(const struct slot_reader *reader, uint32_t site, struct frame *frames);
bool slot_python_frame(const struct slot_reader *reader, wire_frame index, struct frame *frame);
// Who asked for what a site holds: sets its library and its pool.
void attribute_site(struct row_site *site, const struct frame *frames, size_t count);

// loops.c
void slot_read_loops(struct slot_reader *reader);
void record_loop(struct recorder *recorder, const struct row_loop *row, struct row_loop *sent, double turns);
void loop_finder_free(struct loop_finder *finder);

// sites.c
int slot_device(struct slot_reader *reader, int ordinal); // the recording's index for it
struct total read_gauge(struct wire_gauge *gauge);        // and starts its next interval
void slot_read_sites(struct slot_reader *reader, bool last);
// The live bytes from the driver that are the pool's, or whose caller is not known.
double slot_most_in_pool(const struct slot_reader *reader, const char *pool, int ordinal);
void slot_clear_sites(struct slot_reader *reader);

typedef LIST(struct holding) holding_list;
// Adds what one of the job's sites held to the holding of the site that it is folded into.
void holdings_add(struct slot_reader *reader, holding_list *holdings, struct map *places, struct wire_holding held);
