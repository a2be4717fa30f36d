// Exports what a CPython of a version yet to come would, and waits.
#include <stdio.h>

char _PyRuntime[4096] = "xdebugpy", PyCode_Type[512]; // NOLINT
const unsigned long Py_Version = 0x036300F0;

void *PyGILState_GetThisThreadState(void) {
    return _PyRuntime;
}

int main(void) {
    int typed = getchar(); // CAUSE
    return typed == EOF;
}
