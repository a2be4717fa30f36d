#include "python/layout.h"

#include <string.h>

#define X(name) #name,
const char *const PYTHON_SYMBOL_NAMES[PYTHON_SYMBOL_COUNT] = {PYTHON_SYMBOLS(X)};
#undef X

enum { OLDEST_MINOR = 8, FIRST_SELF_DESCRIBING_MINOR = 13, NEWEST_MINOR = 15, LARGEST_OFFSET = 1 << 20 };

#define OBJECT_OFFSETS                                                                                             \
    .object_type = 8, .bytes_size = 16, .bytes_data = 32, .text_length = 16, .text_state = 32, .text_kind_bit = 2, \
    .tuple_items = 24, .collector_is_running = 200

#define FRAME_OBJECT_OFFSETS                                                                                \
    .runtime_finalizing = 16, .runtime_interpreters = 32, .interpreter_threads = 8, .thread_next = 8,       \
    .thread_pthread = 176, .thread_frame = 24, .frame_previous = 24, .frame_code = 32, .code_file = 104,    \
    .code_name = 112, .code_lines = 120, .code_first_line = 40, .text_ascii_data = 48, .frame_globals = 48, \
    .generator_frame = 16, .code_variable_names = 72, .code_variable_count = 28, .code_stack_size = 32, OBJECT_OFFSETS

#define C_FRAME_OFFSETS                                                                                    \
    .runtime_finalizing = 24, .runtime_interpreters = 40, .thread_next = 8, .thread_frame = 56,            \
    .frame_instruction = 56, .code_file = 112, .code_name = 120, .code_lines = 136, .frame_variables = 72, \
    .code_variable_names = 96, OBJECT_OFFSETS

// From 3.8 on. A test holds each row against that interpreter's headers.
static const struct python_offsets FIXED_OFFSETS[] = {
    {FRAME_OBJECT_OFFSETS, .frame_instruction = 104, .frame_variables = 360, .interpreter_modules = 56,
     .type_shared_keys = 872},
    {FRAME_OBJECT_OFFSETS, .frame_instruction = 104, .frame_variables = 360, .interpreter_modules = 856,
     .interpreter_collector = 616, .type_shared_keys = 864},
    {FRAME_OBJECT_OFFSETS, .frame_instruction = 96, .frame_variables = 352, .interpreter_modules = 856,
     .interpreter_collector = 616, .type_shared_keys = 872},
    {C_FRAME_OFFSETS, .interpreter_threads = 16, .thread_pthread = 152, .thread_native_id = 160, .cframe_frame = 8,
     .frame_previous = 48, .frame_code = 32, .frame_owner = 69, .code_first_line = 72, .code_first_traceable = 168,
     .code_instructions = 184, .text_ascii_data = 48, .interpreter_modules = 888, .interpreter_collector = 648,
     .frame_globals = 8, .generator_frame = 80, .code_variable_count = 76, .code_stack_size = 68,
     .type_shared_keys = 872},
    {C_FRAME_OFFSETS,         .interpreter_threads = 72,   .thread_pthread = 136,
     .thread_native_id = 144, .cframe_frame = 0,           .frame_previous = 8,
     .frame_code = 0,         .frame_owner = 70,           .code_first_line = 68,
     .code_version = 92,      .code_first_traceable = 176, .code_instructions = 192,
     .text_ascii_data = 40,   .interpreter_modules = 944,  .interpreter_collector = 112,
     .frame_globals = 24,     .generator_frame = 72,       .code_variable_count = 72,
     .code_stack_size = 64,   .type_shared_keys = 880},
};

// From 3.13, _PyRuntime starts with _Py_DebugOffsets. These say where in it each version publishes an offset.
#define PUBLISHED(field, ...)                     \
    {                                             \
        offsetof(struct python_offsets, field), { \
            __VA_ARGS__                           \
        }                                         \
    }
static const struct {
    size_t field;
    uint16_t place[NEWEST_MINOR - FIRST_SELF_DESCRIBING_MINOR + 1];
} PUBLISHED_OFFSETS[] = {
    PUBLISHED(runtime_finalizing, 32, 32, 32),
    PUBLISHED(runtime_interpreters, 40, 40, 40),
    PUBLISHED(interpreter_next, 64, 64, 64),
    PUBLISHED(interpreter_threads, 72, 72, 72),
    PUBLISHED(thread_next, 168, 192, 192),
    PUBLISHED(thread_frame, 184, 208, 208),
    PUBLISHED(thread_pthread, 192, 216, 240),
    PUBLISHED(thread_native_id, 200, 224, 248),
    PUBLISHED(frame_previous, 232, 256, 320),
    PUBLISHED(frame_code, 240, 264, 328),
    PUBLISHED(frame_instruction, 248, 272, 336),
    PUBLISHED(frame_owner, 264, 288, 352),
    PUBLISHED(frame_copy_index, 0, 304, 368),
    PUBLISHED(code_file, 280, 320, 384),
    PUBLISHED(code_name, 288, 328, 392),
    PUBLISHED(code_lines, 304, 344, 408),
    PUBLISHED(code_first_line, 312, 352, 416),
    PUBLISHED(code_instructions, 344, 384, 448),
    PUBLISHED(code_copies, 0, 392, 456),
    PUBLISHED(object_type, 360, 408, 472),
    PUBLISHED(bytes_size, 520, 600, 696),
    PUBLISHED(bytes_data, 528, 608, 704),
    PUBLISHED(text_state, 544, 624, 720),
    PUBLISHED(text_length, 552, 632, 728),
    PUBLISHED(text_ascii_data, 560, 640, 736),
    PUBLISHED(interpreter_modules, 88, 96, 96),
    PUBLISHED(interpreter_collector, 80, 88, 88),
    PUBLISHED(frame_variables, 256, 280, 344),
    PUBLISHED(code_variable_names, 328, 368, 432),
    PUBLISHED(tuple_items, 408, 456, 552),
    PUBLISHED(collector_is_running, 576, 656, 760),
};

static bool read_published_offsets(struct python_memory memory, struct python_layout *layout) {
    enum { VERSION = 1, FREE_THREADED = 2, RELEASE_CANDIDATE = 0xC };
    uint64_t words[96];
    if (!memory.read(memory.context, layout->runtime, words, sizeof words)) return false;
    // The table itself moves between the alphas and betas of a version.
    if (memcmp(words, "xdebugpy", 8) != 0 || (words[VERSION] >> 4 & 0xF) < RELEASE_CANDIDATE) return false;
    struct python_offsets *at = &layout->at;
    for (size_t i = 0; i < sizeof PUBLISHED_OFFSETS / sizeof *PUBLISHED_OFFSETS; i++) {
        size_t place = PUBLISHED_OFFSETS[i].place[layout->minor - FIRST_SELF_DESCRIBING_MINOR];
        uint64_t published = place ? words[place / sizeof *words] : 0;
        if (published > LARGEST_OFFSET) return false;
        uint32_t offset = (uint32_t)published;
        memcpy((char *)at + PUBLISHED_OFFSETS[i].field, &offset, sizeof offset);
    }
    // These are not published, but lie at a fixed distance from fields that are.
    at->code_version = at->code_first_line + 24;
    at->code_first_traceable = (at->code_copies ? at->code_copies : at->code_instructions) - 16;
    at->code_variable_count = at->code_first_line + 4;
    at->code_stack_size = at->code_first_line - 4;
    at->frame_globals = at->frame_previous + 16;
    at->generator_frame = python_header(layout) + 56;
    at->type_shared_keys = python_header(layout) + (layout->minor >= 15 ? 872 : 864);
    at->text_kind_bit = words[FREE_THREADED] && layout->minor >= 14 ? 8 : 2;
    return true;
}

static int minor_version(struct python_memory memory, const uint64_t *symbols) {
    uint64_t version = 0;
    if (symbols[PYTHON_SYMBOL_Py_Version]) {
        bool known = memory.read(memory.context, symbols[PYTHON_SYMBOL_Py_Version], &version, sizeof version);
        return known && version >> 24 == 3 ? (int)(version >> 16 & 0xFF) : 0;
    }
    if (symbols[PYTHON_SYMBOL_PyAIter_Check]) return 10;
    if (symbols[PYTHON_SYMBOL_PyCMethod_New]) return 9;
    return symbols[PYTHON_SYMBOL_PyCode_NewWithPosOnlyArgs] ? 8 : 0;
}

bool python_layout_find(struct python_memory memory, const uint64_t symbols[PYTHON_SYMBOL_COUNT],
                        struct python_layout *layout) {
    *layout = (struct python_layout){.minor = minor_version(memory, symbols),
                                     .runtime = symbols[PYTHON_SYMBOL__PyRuntime],
                                     .code_type = symbols[PYTHON_SYMBOL_PyCode_Type]};
    if (!layout->runtime || !layout->code_type || symbols[PYTHON_SYMBOL_PyModule_Create2TraceRefs]) return false;
    if (layout->minor < OLDEST_MINOR || layout->minor > NEWEST_MINOR) return false;
    if (layout->minor >= FIRST_SELF_DESCRIBING_MINOR) return read_published_offsets(memory, layout);
    layout->at = FIXED_OFFSETS[layout->minor - OLDEST_MINOR];
    return true;
}
