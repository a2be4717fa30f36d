// The kinds of thing that a call site makes, in the shared memory and in the recording alike.
#pragma once
#include <stdbool.h>

enum site_role {
    ROLE_NONE,        // it takes no memory that is counted
    ROLE_GPU_MEMORY,  // memory from the driver
    ROLE_GPU_CACHE,   // memory that the driver keeps for later requests
    ROLE_IN_POOL,     // a buffer inside a framework's pool
    ROLE_GPU_OBJECT,  // a driver object, whose memory no call reveals
    ROLE_GRAPHICS,    // an OpenGL object, with an estimated size
    ROLE_HOST_BLOCKS, // sampled private memory
    ROLE_HOST_MEMORY, // other host memory
};

// X(constant, name in the recording, plural for people, role)
#define SITE_KINDS(X)                                                                  \
    X(SITE_ALLOCATION, "allocation", "allocations", ROLE_GPU_MEMORY)                   \
    X(SITE_MANAGED, "managed", "managed memory", ROLE_GPU_MEMORY)                      \
    X(SITE_ARRAY, "array", "CUDA arrays", ROLE_GPU_MEMORY)                             \
    X(SITE_STREAM_ORDERED, "stream-ordered", "stream-ordered memory", ROLE_GPU_MEMORY) \
    X(SITE_VIRTUAL, "virtual", "virtual memory", ROLE_GPU_MEMORY)                      \
    X(SITE_CAPTURED, "captured", "memory taken in a capture", ROLE_GPU_MEMORY)         \
    X(SITE_POOL_IDLE, "pool-idle", "idle stream-ordered memory", ROLE_GPU_CACHE)       \
    X(SITE_STREAM, "stream", "streams", ROLE_GPU_OBJECT)                               \
    X(SITE_EVENT, "event", "events", ROLE_GPU_OBJECT)                                  \
    X(SITE_GRAPH, "graph", "graphs", ROLE_GPU_OBJECT)                                  \
    X(SITE_MODULE, "module", "modules", ROLE_GPU_OBJECT)                               \
    X(SITE_CONTEXT, "context", "contexts", ROLE_GPU_OBJECT)                            \
    X(SITE_IMPORT, "import", "imported memory", ROLE_GPU_OBJECT)                       \
    X(SITE_TENSOR, "tensor", "tensors", ROLE_IN_POOL)                                  \
    X(SITE_JAX_BUFFER, "jax-buffer", "JAX arrays", ROLE_IN_POOL)                       \
    X(SITE_COMPILATION, "compilation", "compilations", ROLE_NONE)                      \
    X(SITE_GL_CONTEXT, "gl-context", "OpenGL contexts", ROLE_GRAPHICS)                 \
    X(SITE_GL_TEXTURE, "gl-texture", "textures", ROLE_GRAPHICS)                        \
    X(SITE_GL_BUFFER, "gl-buffer", "OpenGL buffers", ROLE_GRAPHICS)                    \
    X(SITE_GL_RENDERBUFFER, "gl-renderbuffer", "renderbuffers", ROLE_GRAPHICS)         \
    X(SITE_GL_FRAMEBUFFER, "gl-framebuffer", "framebuffers", ROLE_GRAPHICS)            \
    X(SITE_HEAP, "heap", "native heap", ROLE_HOST_BLOCKS)                              \
    X(SITE_PYTHON_OBJECTS, "python-objects", "Python objects", ROLE_HOST_BLOCKS)       \
    X(SITE_PYTHON_ARENA, "python-arena", "Python arenas", ROLE_HOST_MEMORY)            \
    X(SITE_MAPPING, "mapping", "mappings", ROLE_HOST_BLOCKS)                           \
    X(SITE_PINNED, "pinned", "pinned memory", ROLE_HOST_MEMORY)                        \
    X(SITE_SHARED_MEMORY, "shared-memory", "shared memory", ROLE_HOST_MEMORY)          \
    X(SITE_DESCRIPTOR, "descriptor", "descriptors", ROLE_NONE)                         \
    X(SITE_PROCESS, "process", "processes", ROLE_NONE)                                 \
    X(SITE_THREAD, "thread", "threads", ROLE_NONE)

#define X(constant, name, plural, role) constant,
enum site_kind {
    SITE_KINDS(X) SITE_KIND_COUNT,
    // These hold nothing, so they exist only in the shared memory.
    SITE_CALL = SITE_KIND_COUNT, // a stack for an event
    SITE_LAUNCH,
    SITE_CPU_TENSOR,
};
#undef X

static inline enum site_role site_kind_role(unsigned kind) {
#define X(constant, name, plural, role) role,
    static const unsigned char ROLES[] = {SITE_KINDS(X)};
#undef X
    return kind < SITE_KIND_COUNT ? (enum site_role)ROLES[kind] : ROLE_NONE;
}

static inline bool site_kind_is_on_gpu(unsigned kind) {
    enum site_role role = site_kind_role(kind);
    return role == ROLE_GPU_MEMORY || role == ROLE_IN_POOL || role == ROLE_GPU_OBJECT || role == ROLE_GRAPHICS;
}

const char *site_kind_name(enum site_kind kind);
const char *site_kind_plural(enum site_kind kind);
