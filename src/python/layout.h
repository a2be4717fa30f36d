// Where CPython keeps threads, frames and lines, for 64-bit builds of 3.8 to 3.15. Everything in this folder reads the
// interpreter's memory through the caller's function, allocates nothing, and takes what it reads for possibly torn.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct python_memory {
    bool (*read)(void *context, uint64_t address, void *bytes, size_t length);
    void *context;
};

// The exported names by which an interpreter is recognised. Before 3.11 none holds the version, so it is told by the
// functions that each release added. The last is in builds whose objects have a larger header.
#define PYTHON_SYMBOLS(X)            \
    X(_PyRuntime)                    \
    X(PyCode_Type)                   \
    X(Py_Version)                    \
    X(PyAIter_Check)                 \
    X(PyCMethod_New)                 \
    X(PyCode_NewWithPosOnlyArgs)     \
    X(PyGILState_GetThisThreadState) \
    X(PyModule_Create2TraceRefs)

#define X(name) PYTHON_SYMBOL_##name,
enum python_symbol { PYTHON_SYMBOLS(X) PYTHON_SYMBOL_COUNT };
#undef X

extern const char *const PYTHON_SYMBOL_NAMES[PYTHON_SYMBOL_COUNT];

// Offsets in bytes. Where 0 cannot be a field's offset, it means that this version has no such field.
struct python_offsets {
    uint32_t runtime_finalizing, runtime_interpreters;
    uint32_t interpreter_next, interpreter_threads;
    uint32_t thread_next, thread_pthread, thread_native_id;
    uint32_t thread_frame; // in 3.11 and 3.12 it points to a _PyCFrame, which holds the frame at `cframe_frame`
    uint32_t cframe_frame;
    uint32_t frame_previous, frame_code, frame_instruction, frame_owner, frame_copy_index;
    uint32_t code_file, code_name, code_lines, code_first_line, code_version;
    uint32_t code_first_traceable, code_instructions, code_copies;
    uint32_t object_type, bytes_size, bytes_data;
    // For variables. Before 3.11 a generator points to its frame, and the count leaves out cells.
    uint32_t interpreter_modules, interpreter_collector, collector_is_running;
    uint32_t frame_globals, frame_variables, generator_frame;
    uint32_t code_variable_names, code_variable_count, code_stack_size;
    uint32_t tuple_items, type_shared_keys;
    uint32_t text_length, text_state, text_kind_bit, text_ascii_data;
};

struct python_layout {
    int minor; // 12 for 3.12; 0 when it is older than 3.8
    uint64_t runtime, code_type;
    struct python_offsets at;
};

// The bytes with which every object starts. Free-threaded builds have more.
static inline uint32_t python_header(const struct python_layout *layout) {
    return layout->at.object_type + (uint32_t)sizeof(uint64_t);
}

// `symbols` holds each name's address, or 0. False for a version or a build whose layout is not known.
bool python_layout_find(struct python_memory memory, const uint64_t symbols[PYTHON_SYMBOL_COUNT],
                        struct python_layout *layout);

// What the job and the supervisor both say when python_layout_find fails.
#define PYTHON_UNKNOWN_WHAT "Python lines"
#define PYTHON_UNKNOWN_WHY "this interpreter is not a regular build of CPython 3.8 to 3.15, so stacks are native only"
