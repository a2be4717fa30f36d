// Where a walk starts: the modules, and the variables of the functions that are running or have just failed.
#include <stdlib.h>

#include "base/strings.h"
#include "probe/heap/walk.h"
#include "probe/symbols/origin.h"
#include "probe/thread/frame_slots.h"
#include "probe/thread/interpreter.h"
#include "python/code.h"

enum { MOST_THREADS = 256, MOST_FRAMES = 256, MOST_MODULES = 1 << 16, TRACEBACK_NEXT = 0, TRACEBACK_FRAME = 1 };

struct stack_of_frames {
    struct running_frame frames[MOST_FRAMES]; // innermost first
    size_t count;
};

static const char *global_text(struct objects *objects, uint64_t globals, const char *name) {
    const struct label *label = label_of(objects, dict_entry_named(objects, globals, name));
    return label ? label->text : NULL;
}

struct namespace {
    uint64_t dict;
    uint32_t node;
    unsigned cost;
};
typedef LIST(struct namespace) namespace_list;

// A script's variables need no module in front. Nor do those of code that was run in a dict of its own.
static void add_globals(struct walk *walk, uint64_t dict, const char *module, namespace_list *namespaces) {
    struct objects *objects = &walk->objects;
    const struct type *type = type_of(objects, dict);
    if (!type || type->known.kind != CLASS_DICT || map_get(&walk->visited, dict)) return;
    char file[512] = "";
    python_text(objects->layout, objects->memory, dict_entry_named(objects, dict, "__file__"), file, sizeof file);
    const char *name = module ? global_text(objects, dict, "__name__") : NULL;
    bool is_script = !module || text_is(name, "__main__") || text_is(name, "__mp_main__");
    struct scope scope = {.prefix = is_script ? "" : arena_printf(&objects->arena, "%s.", name ? name : module),
                          .file = *file ? arena_strdup(&objects->arena, file) : NULL,
                          .is_user = *file ? origin_is_user_python(file, "<module>", 1) : is_script};
    uint32_t node = paths_add_scope(&walk->paths, scope);
    map_set(&walk->visited, dict, node);
    unsigned cost = !scope.is_user ? COST_LIBRARY_MODULE : is_script ? COST_MAIN_MODULE : COST_USER_MODULE;
    *LIST_PUSH(namespaces) = (struct namespace){dict, node, cost};
}

static void add_modules(struct walk *walk, namespace_list *namespaces) {
    struct objects *objects = &walk->objects;
    struct dict_cursor cursor = dict_cursor(objects, module_table(objects));
    if (cursor.count > MOST_MODULES) cursor.count = MOST_MODULES;
    for (struct dict_entry entry; dict_next(objects, &cursor, &entry) && walk_may_go_on(walk);) {
        const struct type *type = type_of(objects, entry.value);
        const struct label *name = label_of(objects, entry.key);
        if (type && name && type->known.kind == CLASS_MODULE)
            add_globals(walk, field_of(objects, entry.value, 0), name->text, namespaces);
    }
}

// The frames that an uncaught exception went through. Python has left it in `sys`.
static void read_failed_frames(struct walk *walk, struct stack_of_frames *stack) {
    struct objects *objects = &walk->objects;
    uint64_t traceback = attribute_named(objects, module_named(objects, "sys"), "last_traceback");
    struct running_frame found[MOST_FRAMES];
    size_t count = 0;
    for (size_t i = 0; i < MOST_FRAMES && type_of(objects, traceback); i++) {
        enum { TRACEBACK_INSTRUCTION = 2 };
        uint64_t frame = frame_in_object(objects, field_of(objects, traceback, TRACEBACK_FRAME));
        uint64_t code = object_in_slot(word_at(objects, frame + objects->layout->at.frame_code));
        if (word_at(objects, code + objects->layout->at.object_type) == objects->layout->code_type)
            found[count++] =
                (struct running_frame){{code, (uint32_t)field_of(objects, traceback, TRACEBACK_INSTRUCTION)}, frame};
        traceback = field_of(objects, traceback, TRACEBACK_NEXT);
    }
    while (count) stack->frames[stack->count++] = found[--count];
}

static size_t read_stacks(struct walk *walk, struct stack_of_frames *stacks) {
    struct objects *objects = &walk->objects;
    const struct python_offsets *at = &objects->layout->at;
    size_t count = 0;
    uint64_t state = word_at(objects, first_interpreter(&walk->objects) + at->interpreter_threads);
    for (; state && count + 1 < MOST_THREADS; state = word_at(objects, state + at->thread_next), count++)
        stacks[count].count =
            interpreter_frames(objects->layout, objects->memory, state, stacks[count].frames, MOST_FRAMES);
    if (walk->request->is_dying) read_failed_frames(walk, &stacks[count++]);
    return count;
}

static bool describe_scope(struct objects *objects, struct python_frame frame, struct scope *scope) {
    struct python_place place;
    if (!interpreter_describe(objects->layout, objects->memory, frame, &place)) return false;
    *scope =
        (struct scope){"", arena_strdup(&objects->arena, place.file), arena_strdup(&objects->arena, place.function),
                       place.line, .is_user = origin_is_user_python(place.file, place.function, place.line)};
    return true;
}

uint32_t scope_of_coroutine(struct walk *walk, uint64_t coroutine) {
    struct objects *objects = &walk->objects;
    struct python_frame frame;
    struct scope scope;
    if (!python_read_frame(objects->layout, objects->memory,
                           suspended_frame(objects->layout, objects->memory, coroutine), &frame))
        return 0;
    if (!map_get(&walk->coroutines, frame.code))
        map_set(
            &walk->coroutines, frame.code,
            1 + (describe_scope(objects, frame, &scope) && scope.is_user ? paths_add_scope(&walk->paths, scope) : 0));
    return (uint32_t)map_get(&walk->coroutines, frame.code) - 1;
}

// Outer frames last longer, so their names come first.
static void add_frames(struct walk *walk, const struct stack_of_frames *stack, namespace_list *namespaces) {
    struct objects *objects = &walk->objects;
    unsigned user_cost = COST_OUTERMOST_USER_FRAME, library_cost = COST_LIBRARY_FRAME;
    for (size_t i = stack->count; i--;) {
        struct running_frame frame = stack->frames[i];
        struct scope scope;
        if (!describe_scope(objects, frame.frame, &scope)) continue;
        uint64_t globals = word_at(objects, frame.address + objects->layout->at.frame_globals);
        if (scope.is_user) add_globals(walk, globals, NULL, namespaces);
        uint32_t module = (uint32_t)map_get(&walk->visited, globals);
        if (module && text_is(scope.function, "<module>")) {
            struct scope *running = &walk->paths.scopes.items[node_at(&walk->paths, module)->scope];
            running->file = scope.file, running->line = scope.line;
        }
        walk->edges.list.count = 0;
        add_variables(objects, frame.address, EDGE_VARIABLE, &walk->edges);
        if (!walk->edges.list.count) continue;
        walk_follow(walk, (struct edge){frame.address, .kind = EDGE_FRAME}, paths_add_scope(&walk->paths, scope),
                    scope.is_user ? user_cost : library_cost);
        if (!scope.is_user) library_cost += 2;
        if (scope.is_user && user_cost + COST_PER_USER_FRAME < COST_LIBRARY_MODULE) user_cost += COST_PER_USER_FRAME;
    }
}

void walk_from_roots(struct walk *walk) {
    namespace_list namespaces = {0};
    add_modules(walk, &namespaces);
    struct stack_of_frames *stacks = xcalloc(MOST_THREADS, sizeof *stacks);
    pages_forget_all(walk->objects.pages); // frames come and go, so they are read last and all at once
    size_t count = read_stacks(walk, stacks);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < stacks[i].count; j++) map_set(&walk->objects.running, stacks[i].frames[j].address, 1);
    for (size_t i = count; i--;) add_frames(walk, &stacks[i], &namespaces);
    for (size_t i = 0; i < namespaces.count; i++) {
        struct namespace namespace = namespaces.items[i];
        walk->edges.list.count = 0;
        add_namespace(&walk->objects, namespace.dict, &walk->edges);
        walk_follow(walk, (struct edge){namespace.dict, .kind = EDGE_NAMESPACE}, namespace.node, namespace.cost);
    }
    walk_run(walk);
    free(stacks);
    free(namespaces.items);
}
