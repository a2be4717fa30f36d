// Python keeps an uncaught exception's frames, and every module, until its exit handlers have run. So the wait is one
// of those, and a job that goes on after the failure pays nothing.
#include "preload/core/last_look.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "preload/core/python_stack.h"
#include "preload/core/session.h"

#define WEAK __attribute__((weak, visibility("default")))

// CPython's PyMethodDef, and functions of its stable interface.
struct method {
    const char *name;
    void *(*call)(void *self, void *unused);
    int flags;
    const char *doc;
};
enum { METHOD_WITHOUT_ARGUMENTS = 4 };
WEAK int Py_IsInitialized(void);
WEAK int Py_AddPendingCall(int (*call)(void *), void *argument);
WEAK void *PyImport_ImportModule(const char *name);
WEAK void *PyCFunction_NewEx(struct method *method, void *self, void *module);
WEAK void *PyObject_CallMethod(void *object, const char *name, const char *format, ...);
WEAK void *PySys_GetObject(const char *name);
WEAK void *Py_BuildValue(const char *format, ...);
WEAK void PyErr_Clear(void);
WEAK void Py_DecRef(void *object);

static const uint64_t LONGEST_WAIT = 3000000000, JUST_FAILED = 1000000000; // nanoseconds

static _Atomic uint64_t failed_at;
static atomic_flag is_armed = ATOMIC_FLAG_INIT;

static void *wait_for_supervisor(void *self, void *unused) {
    (void)self, (void)unused;
    struct wire_slot *slot = session_slot();
    uint64_t start = now_nanoseconds();
    if (slot && failed_at &&
        (start - failed_at < JUST_FAILED || (PySys_GetObject("last_traceback") && !PySys_GetObject("ps1")))) {
        slot->is_awaiting_read = 1;
        while (slot->is_awaiting_read && now_nanoseconds() - start < LONGEST_WAIT)
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 5000000}, NULL);
        slot->is_awaiting_read = 0;
    }
    return Py_BuildValue("");
}

static int register_at_exit(void *unused) {
    (void)unused;
    static struct method method = {"gpuwhy_last_look", wait_for_supervisor, METHOD_WITHOUT_ARGUMENTS, NULL};
    void *module = PyImport_ImportModule("atexit"), *function = module ? PyCFunction_NewEx(&method, NULL, NULL) : NULL;
    void *result = function ? PyObject_CallMethod(module, "register", "O", function) : NULL;
    if (!result) PyErr_Clear();
    Py_DecRef(result);
    Py_DecRef(function);
    Py_DecRef(module);
    return 0;
}

void last_look_arm(void) {
    enum { FIRST_MINOR = 9 }; // 3.8 prints an error for a call that is added as it ends
    failed_at = now_nanoseconds();
    if (!Py_AddPendingCall || python_running_minor() < FIRST_MINOR || !Py_IsInitialized()) return;
    if (!atomic_flag_test_and_set(&is_armed) && Py_AddPendingCall(register_at_exit, NULL) != 0)
        atomic_flag_clear(&is_armed);
}

static void forget_failure(void) {
    failed_at = 0;
}

__attribute__((constructor)) static void start(void) {
    session_on_fork(forget_failure);
}
