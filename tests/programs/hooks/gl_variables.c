// A library whose global variables have the names of OpenGL functions, as nvdiffrast's do.
#include <stddef.h>

void (*glGenBuffers)(int count, unsigned *names), (*glTexImage3D)(void), (*glGenFramebuffers)(int, unsigned *);

int set_variables(void) {
    int were_empty = !glGenBuffers && !glTexImage3D && !glGenFramebuffers;
    glGenBuffers = glGenFramebuffers = NULL;
    return were_empty;
}
