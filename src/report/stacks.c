#include "report/stacks.h"

#include <stdlib.h>

#include "base/ranges.h"
#include "report/json_values.h"
#include "report/terminal.h"

static int interest_of(const struct folded_stack *stack) {
    const struct location *at = &stack->location;
    bool has_python = at->depth && at->stack[at->depth - 1].is_python;
    return 4 * (at->where && at->where->is_user) + 2 * stack->is_main + has_python;
}

static int in_order(const void *one, const void *other) {
    const struct folded_stack *a = one, *b = other;
    int moment = strcmp(or_empty(a->moment), or_empty(b->moment));
    if (moment || interest_of(a) != interest_of(b)) return moment ? moment : interest_of(b) - interest_of(a);
    const struct stack_owner *x = a->owners.items, *y = b->owners.items;
    return x->pid != y->pid ? (x->pid > y->pid) - (x->pid < y->pid) : (x->thread > y->thread) - (x->thread < y->thread);
}

static void put_in_order(struct stack_listing *listing) {
    if (listing->stacks.count)
        qsort(listing->stacks.items, listing->stacks.count, sizeof *listing->stacks.items, in_order);
}

static const char *processes_text(struct phrases *phrases, const struct folded_stack *stack) {
    number_list ranks = {0}, pids = {0};
    const struct stack_owner *first = stack->owners.items;
    for (const struct stack_owner *owner = first; owner < first + stack->owners.count; owner++)
        if (owner == first || owner->pid != owner[-1].pid || owner->rank != owner[-1].rank)
            *LIST_PUSH(owner->rank >= 0 ? &ranks : &pids) = owner->rank >= 0 ? owner->rank : owner->pid;
    const char *text = ranks.count ? ranks_text(&phrases->arena, &ranks) : "";
    if (pids.count > 1)
        text = phrase_join(phrases, text, " and ", phrase(phrases, "pids %s", ranges_text(&phrases->arena, &pids)));
    if (pids.count == 1) text = phrase_join(phrases, text, " and ", phrase(phrases, "pid %d", pids.items[0]));
    if (pids.count + ranks.count == 1) text = phrase(phrases, "%s (pid %d)", or_empty(first->process_name), first->pid);
    free(ranks.items);
    free(pids.items);
    return text;
}

static const char *threads_text(struct phrases *phrases, const struct folded_stack *stack) {
    const struct stack_owner *first = stack->owners.items;
    const char *kind = stack->is_task ? "task" : "thread";
    if (stack->is_main) return "main thread";
    if (stack->owners.count > 1)
        return phrase_join(phrases, phrase(phrases, "%zu %ss", stack->owners.count, kind), " such as ", first->name);
    return phrase_join(phrases, stack->is_task ? kind : phrase(phrases, "thread %d", first->thread), " ", first->name);
}

// A long path can fill the line by itself, so source that does not fit beside its frame goes below it.
static void put_source(struct terminal *terminal, const char *source) {
    const char *text = phrase(&terminal->phrases, "  | %s", source);
    if (printed_width(text) > terminal_room(terminal)) {
        terminal_end_line(terminal);
        terminal_pad_to(terminal, 2 * MARGIN);
    }
    terminal_clip(terminal, INK_BOLD, text);
}

static void put_stack(struct terminal *terminal, const struct folded_stack *stack) {
    struct phrases *phrases = &terminal->phrases;
    terminal_wrap(
        terminal, INK_BOLD, MARGIN,
        phrase(phrases, "%s, %s: %s", processes_text(phrases, stack), threads_text(phrases, stack), stack->doing));
    terminal_end_line(terminal);
    for (size_t i = 0; i < stack->location.depth; i++) {
        const struct frame *frame = &stack->location.stack[i];
        terminal_pad_to(terminal, 2 * MARGIN);
        terminal_put(terminal,
                     frame->is_user     ? INK_CYAN
                     : frame->is_python ? INK_PLAIN
                                        : INK_FAINT,
                     phrase_frame(phrases, frame));
        if (phrase_source(phrases, frame)) put_source(terminal, phrase_source(phrases, frame));
        terminal_end_line(terminal);
    }
    terminal_end_line(terminal);
}

void stacks_print_text(FILE *out, struct text_style style, struct stack_listing *listing) {
    struct terminal terminal = {.style = style};
    const char *moment = NULL;
    put_in_order(listing);
    for (size_t i = 0; i < listing->stacks.count; i++) {
        const struct folded_stack *stack = &listing->stacks.items[i];
        if (!text_is(moment, stack->moment)) {
            terminal_put(&terminal, INK_BLUE, phrase(&terminal.phrases, "== %s", moment = stack->moment));
            terminal_end_line(&terminal);
        }
        put_stack(&terminal, stack);
    }
    text_list gaps = phrase_gaps(&terminal.phrases, &listing->words);
    for (size_t i = 0; i < gaps.count; i++) terminal_field(&terminal, INK_BOLD, "not read", 0, gaps.items[i]);
    if (!listing->stacks.count) terminal_field(&terminal, INK_BOLD, "not read", 0, "no thread was sampled");
    free(gaps.items);
    terminal_finish(&terminal, out);
}

void stacks_print_own_lines(FILE *out, struct text_style style, struct stack_listing *listing) {
    enum { MOST_STACKS = 8 };
    struct terminal terminal = {.style = style};
    struct phrases *phrases = &terminal.phrases;
    put_in_order(listing);
    for (size_t i = 0; i < listing->stacks.count && i < MOST_STACKS; i++) {
        const struct folded_stack *stack = &listing->stacks.items[i];
        const struct frame *where = stack->location.where;
        if (!where || !where->is_user) break;
        if (!text_is(or_empty(stack->moment), or_empty(listing->stacks.items->moment))) break;
        terminal_put(&terminal, INK_CYAN, phrase_place(phrases, where));
        terminal_clip(&terminal, INK_PLAIN,
                      phrase(phrases, "  %s, %s: %s", processes_text(phrases, stack), threads_text(phrases, stack),
                             stack->doing));
        terminal_end_line(&terminal);
    }
    if (terminal.text.length) terminal_end_line(&terminal);
    terminal_finish(&terminal, out);
}

static json_t *of_stack(const struct folded_stack *stack) {
    json_t *owners = json_array(), *frames = json_array();
    for (const struct stack_owner *owner = stack->owners.items; owner < stack->owners.items + stack->owners.count;
         owner++)
        json_array_append_new(owners, json_pack("{si so so so so}", "pid", owner->pid, "process",
                                                json_of_text(owner->process_name), "rank",
                                                owner->rank < 0 ? json_null() : json_integer(owner->rank), "thread",
                                                owner->thread ? json_integer(owner->thread) : json_null(), "name",
                                                json_of_text(owner->name)));
    for (size_t i = 0; i < stack->location.depth; i++)
        json_array_append_new(frames, json_of_frame(&stack->location.stack[i]));
    return json_pack("{so ss so so so so}", "moment", json_of_text(stack->moment), "kind",
                     stack->is_task   ? "task"
                     : stack->is_main ? "main-thread"
                                      : "thread",
                     "doing", json_of_text(stack->doing), "where", json_of_frame(stack->location.where), "owners",
                     owners, "stack", frames);
}

void stacks_print_json(FILE *out, struct stack_listing *listing) {
    json_t *stacks = json_array(), *gaps = json_array();
    put_in_order(listing);
    for (size_t i = 0; i < listing->stacks.count; i++)
        json_array_append_new(stacks, of_stack(&listing->stacks.items[i]));
    for (size_t i = 0; i < listing->words.not_checked.count; i++)
        json_array_append_new(gaps, json_pack("{so so}", "what", json_of_text(listing->words.not_checked.items[i].what),
                                              "why", json_of_text(listing->words.not_checked.items[i].why)));
    json_print(out, json_pack("{si so so}", "schema", 1, "stacks", stacks, "not_checked", gaps), true);
}
