// A host of Python that outlives a script's error, and then crashes for a reason of its own.
#include <stdlib.h>

void Py_Initialize(void);
int PyRun_SimpleString(const char *script);

int main(void) {
    Py_Initialize();
    PyRun_SimpleString("1 / 0");
    PyRun_SimpleString("for _ in range(9): pass");
    abort(); // CAUSE
}
