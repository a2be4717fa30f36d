// The parts of CPython's interface that the library calls. Each is NULL unless the program was linked with Python.
#pragma once
#include <sys/types.h>

#include "preload/core/python_stack.h"

#define WEAK __attribute__((weak, visibility("default")))

// CPython's PyMethodDef.
struct method {
    const char *name;
    void *(*call)(void *self, void *unused);
    int flags;
    const char *doc;
};
enum { METHOD_WITHOUT_ARGUMENTS = 4 };

WEAK extern void *PyExc_BaseException, *PyExc_MemoryError, *PyExc_SyntaxError;
WEAK int Py_IsInitialized(void);
WEAK int Py_AddPendingCall(int (*call)(void *), void *argument);
WEAK void *PyImport_GetModuleDict(void);
WEAK void *PyDict_GetItemString(void *dict, const char *key);
WEAK void *PyCapsule_New(void *pointer, const char *name, void (*destructor)(void *));
WEAK void *PyCFunction_NewEx(struct method *method, void *self, void *module);
WEAK void *PyObject_CallMethod(void *object, const char *name, const char *format, ...);
WEAK void *PyObject_GenericGetAttr(void *object, void *name);
WEAK void *PySys_GetObject(const char *name);
WEAK void *PyTuple_GetItem(void *tuple, ssize_t index);
WEAK const char *PyUnicode_AsUTF8(void *text);
WEAK long PyLong_AsLong(void *number);
WEAK void *Py_BuildValue(const char *format, ...);
WEAK void *PyErr_Occurred(void);
WEAK int PyErr_ExceptionMatches(void *type);
WEAK int PyErr_GivenExceptionMatches(void *given, void *type);
WEAK void PyErr_Clear(void);
WEAK void Py_DecRef(void *object);

// Whether Py_AddPendingCall may be used now.
static inline bool python_takes_calls(void) {
    enum { FIRST_MINOR = 9 }; // 3.8 prints an error for a call that is added as it ends
    return Py_AddPendingCall && python_running_minor() >= FIRST_MINOR && Py_IsInitialized();
}
