// Python puts an uncaught exception in sys.last_value before any hook prints it, in whatever form. So when the main
// thread writes from outside its program, a pending call looks there. It calls none of the job's methods.
#include <errno.h>
#include <string.h>

#include "preload/core/python_api.h"
#include "preload/endings/tracebacks.h"

static THREAD_LOCAL bool is_main_thread;
static bool is_queued, is_reported;
static uint64_t written_at;

static bool starts_program(const char *function) {
    return strcmp(function, "<module>") == 0 || strcmp(function, "_run_module_as_main") == 0;
}

// Borrowed, so only for what the object itself keeps. It takes NULL, and may give it.
static void *attribute(void *object, const char *name) {
    void *key = object ? Py_BuildValue("s", name) : NULL;
    void *value = key ? PyObject_GenericGetAttr(object, key) : NULL;
    Py_DecRef(key);
    Py_DecRef(value);
    PyErr_Clear();
    return value;
}

static const char *text_of(void *object) {
    const char *text = object ? PyUnicode_AsUTF8(object) : NULL;
    PyErr_Clear();
    return text ? text : "";
}

// A line number is made when it is asked for, so it cannot be borrowed.
static int line_of(void *object, const char *name) {
    void *key = Py_BuildValue("s", name), *value = key ? PyObject_GenericGetAttr(object, key) : NULL;
    long line = value ? PyLong_AsLong(value) : 0;
    Py_DecRef(key);
    Py_DecRef(value);
    PyErr_Clear();
    return (int)line;
}

static void *code_at(void *entry) {
    return attribute(attribute(entry, "tb_frame"), "f_code");
}

static const char *class_name(void *object) {
    const struct python_layout *layout = python_running_layout();
    const char *type = *(const char **)((char *)object + layout->at.object_type);
    return *(const char *const *)(type + python_header(layout) + sizeof(ssize_t));
}

static void describe(struct wire_traceback *out, void *error, void *entry) {
    enum { MOST_FRAMES = 4096 };
    traceback_add_text(out, "Traceback (most recent call last):\n");
    void *code;
    for (int i = 0; i < MOST_FRAMES && (code = code_at(entry)); i++, entry = attribute(entry, "tb_next"))
        traceback_add_frame(out, text_of(attribute(code, "co_filename")), line_of(entry, "tb_lineno"),
                            text_of(attribute(code, "co_name")));
    bool is_syntax = !code_at(PySys_GetObject("last_traceback"));
    if (is_syntax)
        traceback_add_frame(out, text_of(attribute(error, "filename")), line_of(error, "lineno"), "<module>");
    traceback_add_text(out, class_name(error));
    traceback_add_text(out, ": ");
    // The field itself, as a subclass may compute its `args`.
    void *arguments = *(void **)((char *)error + python_header(python_running_layout()) + sizeof(void *));
    traceback_add_text(out, text_of(arguments ? PyTuple_GetItem(arguments, 0) : NULL));
    traceback_add_text(out, "\n");
}

// A program that embeds Python runs many scripts, and outlives their errors. It gives Python no command line.
WEAK void Py_GetArgcArgv(int *count, wchar_t ***arguments);
static bool is_embedded(void) {
    int count = 0;
    wchar_t **arguments;
    if (Py_GetArgcArgv) Py_GetArgcArgv(&count, &arguments);
    return !count;
}

static int look_for_exception(void *unused) {
    (void)unused;
    is_queued = false;
    struct wire_slot *slot = session_slot();
    void *error = PySys_GetObject("last_value"), *entry = PySys_GetObject("last_traceback");
    if (!slot || !error || !python_running_layout() || PyErr_Occurred() || PySys_GetObject("ps1") || is_embedded() ||
        !PyErr_GivenExceptionMatches(*(void **)((char *)error + python_running_layout()->at.object_type),
                                     PyExc_BaseException))
        return 0;
    // Test runners and notebooks put exceptions there too, which they caught further in.
    void *outermost = code_at(entry);
    if (attribute(attribute(attribute(entry, "tb_frame"), "f_back"), "f_code")) return 0;
    if (outermost ? !starts_program(text_of(attribute(outermost, "co_name")))
                  : !PyErr_GivenExceptionMatches(error, PyExc_SyntaxError))
        return 0;
    struct wire_traceback *out = traceback_open(slot, WIRE_UNCAUGHT, slot->pid);
    out->nanoseconds = written_at;
    describe(out, error, entry);
    out->is_complete = 1;
    is_reported = true;
    return 0;
}

// Only the main thread comes here, so these can be off a signal handler's small stack.
static bool is_outside_program(void) {
    static struct python_position positions[WIRE_PYTHON_DEPTH];
    static struct python_line outermost;
    size_t depth = python_stack_walk(positions, WIRE_PYTHON_DEPTH);
    return !depth || (depth < WIRE_PYTHON_DEPTH && python_stack_describe(&positions[depth - 1], &outermost) &&
                      !starts_program(outermost.function));
}

void uncaught_notice_write(void) {
    if (!is_main_thread || is_queued || is_reported || !python_takes_calls() || !hook_enter()) return;
    is_queued = is_outside_program();
    written_at = is_queued ? now_nanoseconds() : 0;
    hook_leave();
    int saved_errno = errno;
    if (is_queued && Py_AddPendingCall(look_for_exception, NULL) != 0) is_queued = false;
    errno = saved_errno;
}

static void reset(void) {
    is_queued = is_reported = false;
}

__attribute__((constructor)) static void start(void) {
    is_main_thread = true;
    session_on_fork(reset);
}
