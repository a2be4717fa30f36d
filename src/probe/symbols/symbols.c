#include "probe/symbols/symbols.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/demangle.h"
#include "base/map.h"
#include "base/strings.h"
#include "probe/source/usage.h"
#include "probe/symbols/dwarf.h"
#include "probe/symbols/origin.h"
#include "probe/symbols/source.h"

enum { MOST_OPEN_MODULES = 128, MOST_INLINED = 32, LONGEST_GENERATED_NAME = 128 };
// Frames are borrowed for the whole run, so none can be forgotten. Past this many, new ones go without their names.
enum { MOST_ANSWERS = 150000 };

struct module {
    uint64_t key, last_use;
    const char *path;
    bool is_user;
    struct elf_file *file;    // NULL when it is gone or has been rebuilt
    struct debug_info *debug; // only of the user's modules: an installed package's can take gigabytes
};

struct answer {
    const struct frame *frames;
    size_t count;
};

struct symbols {
    struct arena arena;
    struct module modules[MOST_OPEN_MODULES];
    uint64_t uses;
    struct sources sources;
    LIST(struct answer) answers;
    struct map answer_numbers; // from a question's hash, counting from 1
};

struct symbols *symbols_new(double since) {
    struct symbols *symbols = xcalloc(1, sizeof *symbols);
    symbols->sources.since = since;
    return symbols;
}

static void close_module(struct module *module) {
    debug_info_close(module->debug);
    elf_file_close(module->file);
    *module = (struct module){0};
}

void symbols_free(struct symbols *symbols) {
    if (!symbols) return;
    for (size_t i = 0; i < MOST_OPEN_MODULES; i++) close_module(&symbols->modules[i]);
    sources_free(&symbols->sources);
    free(symbols->answers.items);
    map_free(&symbols->answer_numbers);
    arena_free(&symbols->arena);
    free(symbols);
}

static const struct answer *recall(const struct symbols *symbols, uint64_t key) {
    uint64_t number = map_get(&symbols->answer_numbers, key);
    return number ? &symbols->answers.items[number - 1] : NULL;
}

static const struct answer *remember(struct symbols *symbols, uint64_t key, const struct frame *frames, size_t count) {
    struct frame *copies = arena_alloc(&symbols->arena, count, sizeof *copies);
    memcpy(copies, frames, count * sizeof *copies);
    struct answer *answer = LIST_PUSH(&symbols->answers);
    *answer = (struct answer){copies, count};
    map_set(&symbols->answer_numbers, key, symbols->answers.count);
    return answer;
}

static struct module *open_module(struct symbols *symbols, uint64_t key, const char *path, const char *build_id) {
    struct module *module = &symbols->modules[0];
    for (struct module *other = module; other < symbols->modules + MOST_OPEN_MODULES; other++) {
        if (other->last_use && other->key == key) return other;
        if (other->last_use < module->last_use) module = other;
    }
    close_module(module);
    module->key = key;
    module->path = arena_strdup(&symbols->arena, path);
    module->is_user = origin_is_user_module(path);
    module->file = path ? elf_file_open(path) : NULL;
    if (module->file && !elf_file_is_build(module->file, build_id)) {
        elf_file_close(module->file);
        module->file = NULL;
    }
    if (module->file && module->is_user) module->debug = debug_info_open(module->file, path, build_id);
    return module;
}

static size_t resolve(struct symbols *symbols, struct module *module, uint64_t offset, struct frame *frames) {
    module->last_use = ++symbols->uses;
    size_t count = debug_info_frames(module->debug, offset, &symbols->arena, frames, MOST_INLINED);
    if (!count) frames[count++] = (struct frame){0};
    struct buffer name = {0};
    if (module->file && elf_file_function(module->file, offset, &name))
        frames[count - 1].function = demangle(&symbols->arena, name.data);
    buffer_free(&name);
    for (struct frame *frame = frames; frame < frames + count; frame++) {
        frame->module = module->path;
        frame->offset = offset;
        frame->is_user = module->is_user && origin_is_user_function(frame->function, frame->file != NULL) &&
                         (!frame->file || origin_is_user_source(frame->file));
        if (frame->is_user) frame->source = sources_line(&symbols->sources, &symbols->arena, frame->file, frame->line);
    }
    return count;
}

size_t symbols_native(struct symbols *symbols, const char *module, const char *build_id, uint64_t offset,
                      struct frame *frames, size_t capacity) {
    uint64_t module_key = hash_text(hash_text(0, module), build_id), key = hash_number(module_key, offset);
    const struct answer *answer = recall(symbols, key);
    if (!answer && symbols->answers.count >= MOST_ANSWERS) {
        frames[0] = (struct frame){0};
        return 1;
    }
    if (!answer) {
        struct frame found[MOST_INLINED];
        size_t count = resolve(symbols, open_module(symbols, module_key, module, build_id), offset, found);
        answer = remember(symbols, key, found, count);
    }
    size_t count = answer->count < capacity ? answer->count : capacity;
    memcpy(frames, answer->frames, count * sizeof *frames);
    return count;
}

struct frame symbols_python(struct symbols *symbols, const char *directory, const char *file, const char *function,
                            int line) {
    // Generated code is numbered without end, as in <eval_with_key>.12, and the number tells a user nothing.
    char unnumbered[LONGEST_GENERATED_NAME];
    if (text_starts(file, "<") && !origin_is_user_python(file, function, line)) {
        size_t length = 0;
        for (; *file && length + 1 < sizeof unnumbered; file++)
            if (!isdigit((unsigned char)*file)) unnumbered[length++] = *file;
        unnumbered[length] = '\0';
        file = unnumbered;
    }
    if (!directory || !*or_empty(file) || *file == '/' || *file == '<') directory = NULL;
    uint64_t key = hash_number(hash_text(hash_text(hash_text(1, directory), file), function), (uint64_t)line);
    const struct answer *answer = recall(symbols, key);
    if (answer) return answer->frames[0];
    if (symbols->answers.count >= MOST_ANSWERS) return (struct frame){.file = "", .function = "", .is_python = true};

    struct arena *arena = &symbols->arena;
    struct frame frame = {.function = arena_strdup(arena, function), .line = line > 0 ? line : 0, .is_python = true};
    while (directory && text_starts(file, "./")) file += 2;
    frame.file = directory ? arena_printf(arena, "%s/%s", directory, file) : arena_strdup(arena, file);
    frame.is_user = origin_is_user_python(frame.file, function, line);
    if (frame.is_user) frame.source = sources_line(&symbols->sources, arena, frame.file, line);
    return remember(symbols, key, &frame, 1)->frames[0];
}

const char *symbols_add_cell(struct symbols *symbols, int number, int pid, const char *text) {
    const char *name = arena_printf(&symbols->arena, "<cell %d>", number),
               *known = sources_text(&symbols->sources, name);
    if (text_is(known, text)) return name;
    if (known) name = arena_printf(&symbols->arena, "<cell %d of %d>", number, pid);
    sources_add(&symbols->sources, name, text);
    return name;
}

// Other cells are out of sight, and any of them could use it.
bool symbols_may_use(struct symbols *symbols, const struct frame *frame, const char *variable) {
    return !frame->is_user || !text_starts(frame->file, "/") ||
           variable_may_be_used(sources_text(&symbols->sources, frame->file), frame->line, variable);
}

int symbols_loops_around(struct symbols *symbols, const struct frame *frame, int *starts, int capacity) {
    if (!frame->is_user && !frame->is_python) return -1;
    return sources_loops_around(&symbols->sources, frame->file, frame->line, starts, capacity);
}

struct frame symbols_at_line(struct symbols *symbols, struct frame frame, int line) {
    frame.line = line;
    if (frame.is_user) frame.source = sources_line(&symbols->sources, &symbols->arena, frame.file, line);
    return frame;
}

bool frame_is_interpreter(const struct frame *frame) {
    // The second is how CPython 3.14 names the parts of its loop when built with --with-tail-call-interp.
    return !frame->is_python &&
           (text_starts(frame->function, "_PyEval_EvalFrameDefault") || text_starts(frame->function, "_TAIL_CALL_"));
}

// Code from a string is the user's in `python -c`, unless that only starts one of multiprocessing's workers.
static bool is_generated_python(const struct frame *frames, size_t index, bool under_user_file) {
    if (!frames[index].is_python || !text_is(frames[index].file, "<string>")) return false;
    const struct frame *callee = index ? &frames[index - 1] : NULL;
    bool starts_worker = callee && text_has(callee->file, "/multiprocessing/") && text_ends(callee->function, "main");
    return under_user_file || starts_worker;
}

void symbols_settle(struct frame *frames, size_t count) {
    bool under_user_file = false;
    const char *library_module = NULL; // set while the callers are a CUDA library that is linked into this module
    for (size_t i = count; i-- > 0;) {
        struct frame *frame = &frames[i];
        if (frame->file || !text_is(frame->module, library_module)) library_module = NULL;
        if (library_module || is_generated_python(frames, i, under_user_file)) frame->is_user = false;
        // nvcc's wrapper around a launch has the kernel's line, and its caller has the launch's.
        if (i && frame->file && origin_is_launch_stub(frames[i - 1].function)) frame->is_user = false;
        if (!frame->file && origin_is_cuda_function(frame->function)) library_module = frame->module;
        if (frame->is_user && frame->is_python && !text_is(frame->file, "<string>")) under_user_file = true;
    }
}
