// Python keeps an uncaught exception's frames, and every module, until it has run its exit handlers and let go of them.
// So the wait is the destructor of a handler that does nothing: the job's own handlers come before it, and a job that
// goes on after the failure pays nothing.
#include "preload/core/last_look.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "preload/core/python_api.h"
#include "preload/core/python_stack.h"
#include "preload/core/session.h"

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
    has_failed = true;
    if (!python_takes_calls()) return;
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
