// Python keeps an uncaught exception's frames, and every module, until it has run its exit handlers and let go of them.
// So the wait is the destructor of a handler that does nothing: the job's own handlers come before it, and a job that
// goes on after the failure pays nothing.
#include "preload/core/last_look.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "preload/core/python_stack.h"
#include "preload/core/session.h"

#define WEAK __attribute__((weak, visibility("default")))

// CPython's PyMethodDef, and parts of its stable interface.
struct method {
    const char *name;
    void *(*call)(void *self, void *unused);
    int flags;
    const char *doc;
};
enum { METHOD_WITHOUT_ARGUMENTS = 4 };
WEAK extern void *PyExc_MemoryError;
WEAK int Py_IsInitialized(void);
WEAK int Py_AddPendingCall(int (*call)(void *), void *argument);
WEAK void *PyImport_GetModuleDict(void);
WEAK void *PyDict_GetItemString(void *dict, const char *key);
WEAK void *PyCapsule_New(void *pointer, const char *name, void (*destructor)(void *));
WEAK void *PyCFunction_NewEx(struct method *method, void *self, void *module);
WEAK void *PyObject_CallMethod(void *object, const char *name, const char *format, ...);
WEAK void *PySys_GetObject(const char *name);
WEAK void *Py_BuildValue(const char *format, ...);
WEAK void *PyErr_Occurred(void);
WEAK int PyErr_ExceptionMatches(void *type);
WEAK void PyErr_Clear(void);
WEAK void Py_DecRef(void *object);

static const uint64_t LONGEST_WAIT = 3000000000; // nanoseconds

static atomic_bool has_failed;
static atomic_flag is_armed = ATOMIC_FLAG_INIT;

// A signal may end the process while it waits. Python flushes these next anyway, and reports any error then.
static void flush(const char *name) {
    void *stream = PySys_GetObject(name);
    Py_DecRef(stream ? PyObject_CallMethod(stream, "flush", NULL) : NULL);
    PyErr_Clear();
}

static void wait_for_supervisor(void *capsule) {
    (void)capsule;
    struct wire_slot *slot = session_slot();
    if (!slot || !has_failed || PyErr_Occurred() || !python_running_minor() || !PySys_GetObject("last_traceback") ||
        PySys_GetObject("ps1"))
        return;
    flush("stdout");
    flush("stderr");
    slot->is_awaiting_read = 1;
    for (uint64_t start = now_nanoseconds(); slot->is_awaiting_read && now_nanoseconds() - start < LONGEST_WAIT;)
        if (syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 5000000}, NULL) != 0) break;
    slot->is_awaiting_read = 0;
}

static void *do_nothing(void *self, void *unused) {
    (void)self, (void)unused;
    return Py_BuildValue("");
}

// An import would run the job's hooks and signal handlers. Every framework has loaded this module already.
static int register_at_exit(void *unused) {
    (void)unused;
    static struct method method = {"gpuwhy_last_look", do_nothing, METHOD_WITHOUT_ARGUMENTS, NULL};
    void *module = PyDict_GetItemString(PyImport_GetModuleDict(), "atexit");
    void *capsule = module ? PyCapsule_New(&method, NULL, wait_for_supervisor) : NULL;
    void *function = capsule ? PyCFunction_NewEx(&method, capsule, NULL) : NULL;
    Py_DecRef(function ? PyObject_CallMethod(module, "register", "O", function) : NULL);
    Py_DecRef(function);
    Py_DecRef(capsule);
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_MemoryError)) PyErr_Clear();
    return PyErr_Occurred() ? -1 : 0;
}

void last_look_arm(void) {
    enum { FIRST_MINOR = 9 }; // 3.8 prints an error for a call that is added as it ends
    has_failed = true;
    if (!Py_AddPendingCall || python_running_minor() < FIRST_MINOR || !Py_IsInitialized()) return;
    if (!atomic_flag_test_and_set(&is_armed) && Py_AddPendingCall(register_at_exit, NULL) != 0)
        atomic_flag_clear(&is_armed);
}

static void forget_failure(void) {
    has_failed = false;
    atomic_flag_clear(&is_armed);
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(forget_failure);
}
