// Narrows the launches that were in flight at a fault to those that its assertion can be from.
#include <ctype.h>
#include <stdlib.h>

#include "analysis/crashes/crashes.h"
#include "analysis/endings.h"
#include "analysis/stacks.h"
#include "knowledge/cuda.h"

enum { LONGEST_WORD = 200 };

// The last name before the parameters, in `void ns::name(int) [with T = float]`. A mangled name has it after its
// length.
static bool is_that_function(const char *kernel, const struct frame *assertion) {
    const char *function = or_empty(assertion->function), *end = function + strcspn(function, "(<"), *start = end;
    while (start > function && (isalnum((unsigned char)start[-1]) || start[-1] == '_')) start--;
    char *mangled = xprintf("%d%.*s", (int)(end - start), (int)(end - start), start);
    const char *plain = mangled + strspn(mangled, "0123456789");
    bool is_it = *plain && (text_has(kernel, mangled) || text_is(kernel, plain));
    free(mangled);
    return is_it;
}

// An assertion in a lambda names no kernel, but the lambda's type is part of the kernel's name, and that has the words
// of its file: ScatterGatherKernel.cu makes _scatter_gather_elementwise_kernel.
static bool is_from_that_file(const char *kernel, const struct frame *assertion) {
    const char *name = path_name(assertion->file);
    if (!isalpha((unsigned char)*name)) return false;
    while (isalpha((unsigned char)*name)) {
        char word[LONGEST_WORD] = {*name++};
        for (size_t i = 1; i + 1 < sizeof word && islower((unsigned char)*name); i++) word[i] = *name++;
        if (!(kernel = strcasestr(kernel, word))) return false;
        name += *name == '_';
    }
    return true;
}

static bool narrow(event_list *launches, const struct frame *assertion,
                   bool (*fits)(const char *kernel, const struct frame *assertion)) {
    size_t kept = 0;
    for (size_t i = 0; i < launches->count; i++)
        if (fits(or_empty(launches->items[i]->text), assertion)) launches->items[kept++] = launches->items[i];
    if (kept) launches->count = kept;
    return kept;
}

// A library's kernels are well tried, so a program's own come first. A backward pass repeats its forward pass's fault.
static int innocence_of(const struct model *model, const struct row_event *launch) {
    return 2 * kernel_is_from_library(launch->text) + stack_has_tag(model_stack(model, launch->stack), TAG(BACKWARD));
}

static void put_likeliest_first(const struct model *model, event_list *launches) {
    enum { DEGREES = 4 };
    event_list ordered = {0};
    for (int degree = 0; degree < DEGREES; degree++)
        for (size_t i = 0; i < launches->count; i++)
            if (innocence_of(model, launches->items[i]) == degree) *LIST_PUSH(&ordered) = launches->items[i];
    free((void *)launches->items);
    *launches = ordered;
}

struct suspects suspects_of(const struct model *model, const struct crash *crash) {
    struct suspects suspects = {.assertion = last_event(crash->process, EVENT_DEVICE_ASSERT)};
    for (size_t i = 0; i < crash->process->events.count; i++) {
        struct row_event *event = crash->process->events.items[i];
        if (!text_is(event->kind, EVENT_UNFINISHED_LAUNCH)) continue;
        *LIST_PUSH(&suspects.launches) = event;
        suspects.has_forgotten = event->target;
    }
    struct stack place = model_stack(model, suspects.assertion ? suspects.assertion->stack : 0);
    if (place.count && !narrow(&suspects.launches, place.frames[0], is_that_function))
        narrow(&suspects.launches, place.frames[0], is_from_that_file);
    put_likeliest_first(model, &suspects.launches);
    return suspects;
}
