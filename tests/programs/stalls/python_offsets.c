// Built against one interpreter's own headers and preloaded into it: prints each offset that gpuwhy has wrong.
#if __has_include(<Python.h>) // the linter has no interpreter's headers
#define Py_BUILD_CORE 1
#include <Python.h>
#include <dlfcn.h>
#include <frameobject.h>
#include <internal/pycore_pystate.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "python/layout.h"

static struct python_layout layout;

static bool read_own(void *context, uint64_t address, void *bytes, size_t length) {
    (void)context;
    memcpy(bytes, (const void *)address, length);
    return true;
}

#define EXPECT(ours, truth) \
    if (layout.at.ours != (truth)) printf(#ours " is %u, not %zu\n", layout.at.ours, (size_t)(truth))
#define FIELD(ours, type, field) EXPECT(ours, offsetof(type, field))

static void check_threads(void) {
#if PY_MINOR_VERSION == 8
    FIELD(runtime_finalizing, _PyRuntimeState, finalizing);
#else
    FIELD(runtime_finalizing, _PyRuntimeState, _finalizing);
#endif
    FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
    FIELD(interpreter_next, PyInterpreterState, next);
    FIELD(thread_next, PyThreadState, next);
    FIELD(thread_pthread, PyThreadState, thread_id);
#if PY_MINOR_VERSION <= 10
    FIELD(interpreter_threads, PyInterpreterState, tstate_head);
#else
    FIELD(interpreter_threads, PyInterpreterState, threads.head);
    FIELD(thread_native_id, PyThreadState, native_thread_id);
#endif
}

static void check_frames(void) {
#if PY_MINOR_VERSION <= 10
    FIELD(thread_frame, PyThreadState, frame);
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
#else
    FIELD(frame_previous, _PyInterpreterFrame, previous);
    FIELD(frame_owner, _PyInterpreterFrame, owner);
#if PY_MINOR_VERSION <= 12
    FIELD(thread_frame, PyThreadState, cframe);
    FIELD(cframe_frame, _PyCFrame, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
    FIELD(thread_frame, PyThreadState, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#endif
}

static void check_objects(void) {
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_name, PyCodeObject, co_name);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION <= 9
    FIELD(code_lines, PyCodeObject, co_lnotab);
#else
    FIELD(code_lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION >= 11
    FIELD(code_instructions, PyCodeObject, co_code_adaptive);
    FIELD(code_first_traceable, PyCodeObject, _co_firsttraceable);
#endif
#if PY_MINOR_VERSION >= 12
    FIELD(code_version, PyCodeObject, co_version);
#endif
    FIELD(object_type, PyObject, ob_type);
    FIELD(bytes_size, PyVarObject, ob_size);
    FIELD(bytes_data, PyBytesObject, ob_sval);
    FIELD(text_length, PyASCIIObject, length);
    FIELD(text_state, PyASCIIObject, state);
    EXPECT(text_ascii_data, sizeof(PyASCIIObject));
}

static void check_variables(void) {
#if PY_MINOR_VERSION <= 11
    FIELD(interpreter_modules, PyInterpreterState, modules);
#else
    FIELD(interpreter_modules, PyInterpreterState, imports.modules);
#endif
#if PY_MINOR_VERSION >= 9
    FIELD(interpreter_collector, PyInterpreterState, gc);
    FIELD(collector_is_running, struct _gc_runtime_state, collecting);
#endif
#if PY_MINOR_VERSION <= 10
    FIELD(frame_globals, PyFrameObject, f_globals);
    FIELD(frame_variables, PyFrameObject, f_localsplus);
    FIELD(generator_frame, PyGenObject, gi_frame);
    FIELD(code_variable_names, PyCodeObject, co_varnames);
    FIELD(code_variable_count, PyCodeObject, co_nlocals);
#else
    FIELD(frame_globals, _PyInterpreterFrame, f_globals);
    FIELD(frame_variables, _PyInterpreterFrame, localsplus);
    FIELD(generator_frame, PyGenObject, gi_iframe);
    FIELD(code_variable_names, PyCodeObject, co_localsplusnames);
    FIELD(code_variable_count, PyCodeObject, co_nlocalsplus);
#endif
    FIELD(code_stack_size, PyCodeObject, co_stacksize);
    FIELD(tuple_items, PyTupleObject, ob_item);
    FIELD(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
}

__attribute__((constructor)) static void check(void) {
    uint64_t symbols[PYTHON_SYMBOL_COUNT];
    for (int i = 0; i < PYTHON_SYMBOL_COUNT; i++) symbols[i] = (uint64_t)dlsym(RTLD_DEFAULT, PYTHON_SYMBOL_NAMES[i]);
    if (!python_layout_find((struct python_memory){read_own, NULL}, symbols, &layout)) return;
    check_threads();
    check_frames();
    check_objects();
    check_variables();
    printf("3.%d\n", layout.minor);
}
#endif
