// A `for` loop keeps its iterator at the bottom of its frame's stack.
#include "probe/thread/iterators.h"

#include <math.h>

#include "base/strings.h"
#include "knowledge/frames.h"
#include "probe/thread/frame_slots.h"
#include "python/code.h"

enum { TYPE_NAME = 8, TYPE_ITER = 200, TYPE_NEXT = 208 }; // after the header
enum { MOST_WRAPPERS = 3, WORD = sizeof(uint64_t) };

struct reading {
    const struct python_layout *layout;
    struct remote *remote;
    struct python_memory memory;
};

static int64_t field(const struct reading *reading, uint64_t object, size_t index) {
    return (int64_t)python_word(reading->memory, object + python_header(reading->layout) + index * WORD);
}

static struct iteration of_range(const struct reading *reading, uint64_t iterator) {
    double first = (double)field(reading, iterator, 0);
    if (reading->layout->minor <= 11)
        return (struct iteration){iterator, first, (double)field(reading, iterator, 3) - first, .is_from_zero = true};
    double left = (double)field(reading, iterator, 2);
    bool is_plain = field(reading, iterator, 1) == 1;
    return (struct iteration){iterator, is_plain ? first : -left, left, .is_value = is_plain};
}

static struct iteration of_sequence(const struct reading *reading, uint64_t iterator, uint64_t sequence,
                                    int64_t index) {
    return (struct iteration){iterator, (double)index, (double)field(reading, sequence, 0) - (double)index,
                              .is_from_zero = true};
}

static size_t of_frame(const struct reading *reading, uint64_t frame, uint64_t code, struct iteration *iterations,
                       size_t count, int depth);

// A progress bar is a generator that loops over what it was given.
// NOLINTNEXTLINE(misc-no-recursion)
static struct iteration of_generator(const struct reading *reading, uint64_t generator, int depth) {
    const struct python_layout *layout = reading->layout;
    uint64_t frame = generator + layout->at.generator_frame;
    if (layout->minor <= 10) frame = python_word(reading->memory, frame);
    struct python_frame running;
    char file[512];
    struct iteration inner = {0};
    if (python_read_frame(layout, reading->memory, frame, &running) &&
        python_text(layout, reading->memory, python_word(reading->memory, running.code + layout->at.code_file), file,
                    sizeof file) &&
        frame_tags(&(struct frame){.file = file, .is_python = true}, TAG(PROGRESS_BAR)))
        of_frame(reading, frame, running.code, &inner, 1, depth);
    return inner;
}

// False if the object is no iterator. `above` is the next slot, where 3.15 counts through a list without one.
// NOLINTNEXTLINE(misc-no-recursion)
static bool of_object(const struct reading *reading, uint64_t object, uint64_t above, struct iteration *iteration,
                      int depth) {
    uint64_t type = object ? python_word(reading->memory, object + reading->layout->at.object_type) : 0;
    char name[32];
    remote_text(reading->remote, (uint64_t)field(reading, type, TYPE_NAME / WORD), name, sizeof name);
    *iteration = (struct iteration){0};
    if ((above & SLOT_NUMBER) == SLOT_NUMBER && reading->layout->minor >= 15) {
        if (text_is(name, "list") || text_is(name, "tuple"))
            *iteration = of_sequence(reading, object, object, (int64_t)above >> SLOT_TAG_BITS);
        if (iteration->iterator) return true;
    }
    if (text_is(name, "range_iterator"))
        *iteration = of_range(reading, object);
    else if (text_is(name, "list_iterator") || text_is(name, "tuple_iterator"))
        *iteration = of_sequence(reading, object, (uint64_t)field(reading, object, 1), field(reading, object, 0));
    else if (text_is(name, "generator") && depth < MOST_WRAPPERS)
        *iteration = of_generator(reading, object, depth + 1);
    else if (text_is(name, "enumerate") && depth < MOST_WRAPPERS)
        of_object(reading, (uint64_t)field(reading, object, 1), 0, iteration, depth + 1);
    if (!iteration->iterator && (text_is(name, "enumerate") || text_is(name, "itertools.count")))
        *iteration = (struct iteration){object, (double)field(reading, object, 0), .left = NAN};
    return type && field(reading, type, TYPE_ITER / WORD) && field(reading, type, TYPE_NEXT / WORD);
}

// NOLINTNEXTLINE(misc-no-recursion)
static size_t of_frame(const struct reading *reading, uint64_t frame, uint64_t code, struct iteration *iterations,
                       size_t count, int depth) {
    struct frame_slots slots = frame_slots_of(reading->layout, reading->memory, frame, code);
    size_t found = 0;
    for (size_t i = 0; i < slots.stack_size && found < count; i++) {
        uint64_t slot = slots.stack + i * WORD;
        found += of_object(reading, object_in_slot(python_word(reading->memory, slot)),
                           python_word(reading->memory, slot + WORD), &iterations[found], depth);
    }
    return found;
}

size_t frame_iterations(const struct python_layout *layout, struct remote *remote, uint64_t frame, uint64_t code,
                        struct iteration *iterations, size_t count) {
    return of_frame(&(struct reading){layout, remote, remote_as_python(remote)}, frame, code, iterations, count, 0);
}
