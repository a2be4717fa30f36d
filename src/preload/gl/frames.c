// Counts of frames and draws, which show that a program that launches no kernel is making progress.
#include "preload/core/events.h"
#include "preload/gl/gl.h"
#include "schema/names_gl.h"

static struct counter frames = {.name = METRIC_GL_FRAMES, .device = -1};
static struct counter draws = {.name = METRIC_GL_DRAWS, .device = -1};

void gl_count_frame(void) {
    counter_add(&frames, 1);
}

#define COUNTED(counter, function, parameters, arguments)   \
    LOOKUP_HOOK(gl_family, void, function, parameters) {    \
        counter_add(&(counter), 1);                         \
        __typeof__(&hook_##function) real = REAL(function); \
        real arguments;                                     \
    }

COUNTED(frames, glFinish, (void), ())
COUNTED(frames, glReadPixels, (int x, int y, int width, int height, unsigned format, unsigned type, void *pixels),
        (x, y, width, height, format, type, pixels))
COUNTED(draws, glClear, (unsigned mask), (mask))
COUNTED(draws, glDrawArrays, (unsigned mode, int first, int count), (mode, first, count))
COUNTED(draws, glDrawArraysInstanced, (unsigned mode, int first, int count, int instances),
        (mode, first, count, instances))
COUNTED(draws, glDrawElements, (unsigned mode, int count, unsigned type, const void *indices),
        (mode, count, type, indices))
COUNTED(draws, glDrawElementsInstanced, (unsigned mode, int count, unsigned type, const void *indices, int instances),
        (mode, count, type, indices, instances))
COUNTED(draws, glDispatchCompute, (unsigned x, unsigned y, unsigned z), (x, y, z))
