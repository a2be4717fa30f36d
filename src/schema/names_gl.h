// What the hooks see of OpenGL, through EGL and GLX, and of OptiX.
//
// Sites of the kinds "gl-context", "gl-texture", "gl-buffer", "gl-renderbuffer" and "gl-framebuffer" count live objects
// at the line that made them. Textures, buffers and renderbuffers also have bytes, estimated from the sizes and formats
// that they were given, without the driver's padding. They have no device: NVML says which GPU the process draws on.
#pragma once

// Of a process, so far. Any of them rising is progress.
#define METRIC_GL_FRAMES "gl.frames" // buffer swaps, glFinish and glReadPixels
#define METRIC_GL_DRAWS "gl.draws"   // draws, clears and compute dispatches

// Facts of a process, from the last context that it made current for the first time.
#define FACT_GL_RENDERER "gl.renderer" // GL_RENDERER, such as "llvmpipe (LLVM 15.0.6, 256 bits)"
#define FACT_GL_VENDOR "gl.vendor"     // GL_VENDOR

// A context of another renderer than the last was made current; `name` is "egl" or "glx" and `text` is GL_RENDERER.
// The stack is that of the call.
#define EVENT_GL_RENDERER "gl-renderer"

// Facts of a process. OptiX launches are part of METRIC_LAUNCHES.
#define FACT_OPTIX_ABI "optix.abi" // the ABI version that it asked for
// Present, with the reason, when that version's table is unknown to the hooks.
#define FACT_OPTIX_NOT_CHECKED "not_checked.OptiX launches"
