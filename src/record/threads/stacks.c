#include "base/strings.h"
#include "record/threads/state.h"

enum { MOST_KNOWN_FRAMES = 4096, MOST_COUNTED = 1 << 15, TIMES_TO_ADMIT = 3 };
enum { DEEPEST = 512, OUTERMOST_KEPT = 40 }; // a deep stack loses its middle, as its outer frames say what it is for
// Numbers of distinct stacks. Past each, fewer kinds are admitted whole.
enum { ANY_STACKS = 2000, COMMON_STACKS = 8000, BRIEF_STACKS = 12000, MOST_STACKS = 24000 };

struct known_frame {
    struct frame frame;
    uint64_t hash;
    tag_set tags;
};

static const tag_set IN_OUTLINE = TAG(FORWARD) | TAG(BACKWARD) | TAG(OPTIMIZER) | TAG(TENDS_GRADIENTS) | TAG(COMPILER) |
                                  TAG(IMPORT) | TAG(DATA_LOADER) | TAG(FETCHES_BATCH) | TAG(QUEUE) | TAG(COLLECTIVE) |
                                  TAG(SAVES) | TAG(LOGS) | TAG(EMPTIES_CACHE) | TAG(WORKER_START);

static bool describe(struct threads *threads, const struct watched_process *process, struct python_frame frame,
                     struct known_frame *known) {
    struct python_place place;
    if (!interpreter_describe(&process->layout, remote_as_python(&threads->remote), frame, &place)) return false;
    known->frame = member_python_frame(threads->recorder, process->member, place.file, place.function, place.line);
    known->tags = frame_tags(&known->frame, IN_OUTLINE);
    known->hash = hash_number(hash_text(hash_text(0, known->frame.file), place.function), (uint64_t)place.line);
    return true;
}

static const struct known_frame *frame_for(struct threads *threads, struct watched_process *process,
                                           struct python_frame frame) {
    uint64_t identity = python_code_identity(&process->layout, remote_as_python(&threads->remote), frame.code);
    uint64_t key = hash_number(hash_number(identity, frame.code), frame.instruction);
    uint64_t place = map_get(&process->frame_places, key);
    if (place) return &process->frames.items[place - 1];
    struct known_frame known;
    if (!describe(threads, process, frame, &known)) return NULL;
    if (process->frames.count == MOST_KNOWN_FRAMES) {
        map_free(&process->frame_places);
        process->frames.count = 0;
    }
    *LIST_PUSH(&process->frames) = known;
    map_set(&process->frame_places, key, process->frames.count);
    return &process->frames.items[process->frames.count - 1];
}

size_t innermost_user_frame(const struct sampled_stack *stack) {
    size_t index = 0;
    while (index < stack->count && !stack->frames[index].is_user) index++;
    return index;
}

static bool is_breakpoint(const struct frame *frame) {
    return text_has(frame->source, "breakpoint(") || text_has(frame->source, "set_trace(");
}

// Before 3.13, pdb stops at the statement after the breakpoint, which is not the one to remove.
static void step_back_to_breakpoint(struct symbols *symbols, struct sampled_stack *stack) {
    enum { MOST_LINES_BACK = 4 };
    size_t user = innermost_user_frame(stack);
    if (!user || user == stack->count || !text_ends(stack->frames[user - 1].file, "/bdb.py")) return;
    struct frame *stopped = &stack->frames[user];
    for (int line = stopped->line; line > 0 && line >= stopped->line - MOST_LINES_BACK; line--) {
        struct frame earlier = symbols_python(symbols, NULL, stopped->file, stopped->function, line);
        if (!is_breakpoint(&earlier)) continue;
        *stopped = earlier;
        return;
    }
}

void stack_read_python(struct threads *threads, struct watched_process *process, const struct watched_thread *thread,
                       struct sampled_stack *stack) {
    struct running_frame frames[DEEPEST];
    struct python_memory memory = remote_as_python(&threads->remote);
    size_t count =
        thread->python_state ? interpreter_frames(&process->layout, memory, thread->python_state, frames, DEEPEST) : 0;
    stack_of_frames(threads, process, frames, count, stack);
}

void stack_of_frames(struct threads *threads, struct watched_process *process, const struct running_frame *frames,
                     size_t count, struct sampled_stack *stack) {
    stack->count = 0;
    stack->hash = 0;
    for (size_t i = 0; i < count; i++) {
        if (count > PYTHON_DEPTH && i == PYTHON_DEPTH - OUTERMOST_KEPT) i = count - OUTERMOST_KEPT;
        const struct known_frame *known = frame_for(threads, process, frames[i].frame);
        if (!known) continue;
        stack->running[stack->count] = frames[i];
        stack->tags[stack->count] = known->tags;
        stack->frames[stack->count++] = known->frame;
        stack->hash = hash_number(stack->hash, known->hash);
    }
    step_back_to_breakpoint(threads->recorder->symbols, stack);
    symbols_settle(stack->frames, stack->count);
}

bool stack_has_user_code(const struct sampled_stack *stack) {
    return innermost_user_frame(stack) < stack->count;
}

bool stack_has_own_code(const struct sampled_stack *stack) {
    size_t user = innermost_user_frame(stack);
    for (size_t i = 0; i < user; i++)
        if (stack->tags[i] & TAG(WORKER_START)) return false;
    return user < stack->count;
}

static int admit(struct threads *threads, uint64_t hash, const struct frame *frames, size_t count) {
    int id = record_stack(threads->recorder, frames, count);
    map_set(&threads->stack_ids, hash, (uint64_t)id);
    return id;
}

static bool has_proved_common(struct threads *threads, uint64_t hash) {
    if (threads->times_seen.count >= MOST_COUNTED) {
        map_free(&threads->times_seen);
    }
    uint64_t observations = map_get(&threads->times_seen, hash) + 1;
    map_set(&threads->times_seen, hash, observations);
    return observations >= TIMES_TO_ADMIT;
}

int outline_id(struct threads *threads, const struct sampled_stack *stack) {
    struct frame frames[PYTHON_DEPTH];
    size_t first = PYTHON_DEPTH, user = innermost_user_frame(stack);
    uint64_t hash = 1;
    tag_set seen = 0;
    for (size_t i = stack->count < PYTHON_DEPTH ? stack->count : PYTHON_DEPTH; i--;) {
        const struct frame *frame = &stack->frames[i];
        if (!frame->is_user && !(stack->tags[i] & ~seen) && !(i + 1 == user && user < stack->count)) continue;
        seen |= stack->tags[i];
        frames[--first] = *frame;
        hash = hash_number(hash_text(hash_text(hash, frame->file), frame->function),
                           frame->is_user ? (uint64_t)frame->line : 0);
    }
    int id = (int)map_get(&threads->stack_ids, hash);
    return id || first == PYTHON_DEPTH || threads->stack_ids.count >= BRIEF_STACKS
               ? id
               : admit(threads, hash, &frames[first], PYTHON_DEPTH - first);
}

int stack_id(struct threads *threads, struct sampled_stack *stack, bool matters) {
    int id = (int)map_get(&threads->stack_ids, stack->hash);
    if (id || !stack->count) return id;
    size_t known = threads->stack_ids.count;
    bool is_admitted = known < ANY_STACKS || (matters && known < MOST_STACKS) ||
                       (known < COMMON_STACKS && has_proved_common(threads, stack->hash));
    return is_admitted ? admit(threads, stack->hash, stack->frames, stack->count) : 0;
}
