// Textures, buffers, renderbuffers and framebuffers, charged to the line that made the name. A failed call cannot be
// told from a good one without clearing the job's error flag, so sizes are those that were asked for.
#include "preload/core/objects.h"
#include "preload/core/sites.h"
#include "preload/core/steps.h"
#include "preload/gl/gl.h"

const struct hook_family gl_family = {.is_equivalent = gl_is_same_dispatch};

enum {
    GL_TEXTURE_3D = 0x806F,
    GL_TEXTURE_CUBE_MAP = 0x8513,
    GL_FIRST_CUBE_FACE = 0x8515,
    GL_LAST_CUBE_FACE = 0x851A,
    CUBE_FACES = 6,
    MAX_SAMPLES = 64,
};

// A texture has a second entry, charged to no site, with the bytes of its largest level.
#define BASE_LEVEL (UINT64_C(1) << 35)

static struct object object_named(enum site_kind kind, unsigned name) {
    uint64_t owner =
        kind == SITE_GL_FRAMEBUFFER ? gl_context_owner(gl_current.context) : gl_group_owner(gl_current.share_group);
    uint64_t key = owner >> 36 << 36 | (uint64_t)(kind - SITE_GL_CONTEXT) << 32 | name;
    return (struct object){.space = SPACE_GL, .key = key, .owner = owner};
}

static void made(enum site_kind kind, int count, const unsigned *names) {
    if (count <= 0 || !names || !gl_current.context) return;
    gl_patch_imports(); // a module loaded since the context became current may be the one that deletes them
    if (!hook_enter()) return;
    uint32_t site = site_here(kind, -1, BOTH_STACKS);
    steps_note_object(site);
    for (int i = 0; i < count; i++) {
        struct object object = object_named(kind, names[i]);
        object.site = site;
        if (names[i]) object_add(object);
    }
    hook_leave();
}

static void deleted(enum site_kind kind, int count, const unsigned *names) {
    if (!names || !gl_current.context || !hook_enter()) return;
    for (int i = 0; i < count; i++) {
        uint64_t key = object_named(kind, names[i]).key;
        object_remove(SPACE_GL, key, NULL);
        if (kind == SITE_GL_TEXTURE) object_remove(SPACE_GL, key | BASE_LEVEL, NULL);
    }
    hook_leave();
}

static void sized(enum site_kind kind, unsigned name, int64_t bytes) {
    if (!name || bytes < 0 || !gl_current.context || !hook_enter()) return;
    struct object object = object_named(kind, name), known;
    object.bytes = bytes;
    if (object_find(SPACE_GL, object.key, &known)) {
        if (known.bytes != bytes) object_resize(SPACE_GL, object.key, bytes);
    } else { // the compatibility profile lets a program bind a name that it made up
        object.site = site_here(kind, -1, BOTH_STACKS);
        object_add(object);
    }
    if (kind == SITE_GL_TEXTURE)
        object_add(
            (struct object){.space = SPACE_GL, .key = object.key | BASE_LEVEL, .owner = object.owner, .bytes = bytes});
    hook_leave();
}

static void mipmapped(unsigned name, unsigned target) {
    if (!name || !gl_current.context || !hook_enter()) return;
    uint64_t key = object_named(SITE_GL_TEXTURE, name).key;
    struct object base;
    if (object_find(SPACE_GL, key | BASE_LEVEL, &base))
        object_resize(SPACE_GL, key, base.bytes + base.bytes / (target == GL_TEXTURE_3D ? 7 : 3));
    hook_leave();
}

static const struct {
    uint16_t target, binding;
} bindings[] = {
    {0x0DE1, 0x8069}, // TEXTURE_2D
    {0x806F, 0x806A}, // TEXTURE_3D
    {0x84F5, 0x84F6}, // TEXTURE_RECTANGLE
    {0x8513, 0x8514}, // TEXTURE_CUBE_MAP
    {0x8C18, 0x8C1C}, // TEXTURE_1D_ARRAY
    {0x8C1A, 0x8C1D}, // TEXTURE_2D_ARRAY
    {0x9009, 0x900A}, // TEXTURE_CUBE_MAP_ARRAY
    {0x9100, 0x9104}, // TEXTURE_2D_MULTISAMPLE
    {0x8D41, 0x8CA7}, // RENDERBUFFER
    {0x8892, 0x8894}, // ARRAY_BUFFER
    {0x8893, 0x8895}, // ELEMENT_ARRAY_BUFFER
    {0x88EB, 0x88ED}, // PIXEL_PACK_BUFFER
    {0x88EC, 0x88EF}, // PIXEL_UNPACK_BUFFER
    {0x8A11, 0x8A28}, // UNIFORM_BUFFER
    {0x8C2A, 0x8C2A}, // TEXTURE_BUFFER
    {0x8C8E, 0x8C8F}, // TRANSFORM_FEEDBACK_BUFFER
    {0x8F36, 0x8F36}, // COPY_READ_BUFFER
    {0x8F37, 0x8F37}, // COPY_WRITE_BUFFER
    {0x8F3F, 0x8F43}, // DRAW_INDIRECT_BUFFER
    {0x90D2, 0x90D3}, // SHADER_STORAGE_BUFFER
    {0x90EE, 0x90EF}, // DISPATCH_INDIRECT_BUFFER
    {0x92C0, 0x92C1}, // ATOMIC_COUNTER_BUFFER
};

static bool is_cube(unsigned target) {
    return target == GL_TEXTURE_CUBE_MAP || (target >= GL_FIRST_CUBE_FACE && target <= GL_LAST_CUBE_FACE);
}

// Asked after the job's own call. A context refuses the query only if it lacks the target, and then that call has
// already raised the same error.
static unsigned bound_to(unsigned target) {
    int name = 0;
    if (is_cube(target)) target = GL_TEXTURE_CUBE_MAP;
    for (size_t i = 0; gl_current.get_integer && i < sizeof bindings / sizeof bindings[0]; i++)
        if (bindings[i].target == target) gl_current.get_integer(bindings[i].binding, &name);
    return (unsigned)name;
}

static void image_given(unsigned target, int level, int64_t bytes) {
    if (level == 0) sized(SITE_GL_TEXTURE, bound_to(target), is_cube(target) ? bytes * CUBE_FACES : bytes);
    if (level == 1) mipmapped(bound_to(target), target);
}

static void storage_given(unsigned name, unsigned target, int levels, int64_t bytes) {
    sized(SITE_GL_TEXTURE, name, is_cube(target) ? bytes * CUBE_FACES : bytes);
    if (levels > 1) mipmapped(name, target);
}

static int64_t sampled_bytes(int samples, unsigned format, int width, int height) {
    return gl_image_bytes(format, width, height, samples > 1 && samples <= MAX_SAMPLES ? samples : 1);
}

// Calls the real function, then does `bookkeeping`.
#define AFTER(function, parameters, arguments, bookkeeping) \
    LOOKUP_HOOK(gl_family, void, function, parameters) {    \
        __typeof__(&hook_##function) real = REAL(function); \
        real arguments;                                     \
        bookkeeping;                                        \
    }

#define MAKES(function, kind) AFTER(function, (int count, unsigned *names), (count, names), made(kind, count, names))
#define DELETES(function, kind)                                                  \
    LOOKUP_HOOK(gl_family, void, function, (int count, const unsigned *names)) { \
        deleted(kind, count, names);                                             \
        REAL(function)(count, names);                                            \
    }
#define LIFETIME(objects, suffix, kind) \
    MAKES(glGen##objects##suffix, kind) \
    DELETES(glDelete##objects##suffix, kind)

// clang-format off
LIFETIME(Textures, , SITE_GL_TEXTURE)
LIFETIME(Textures, EXT, SITE_GL_TEXTURE)
LIFETIME(Buffers, , SITE_GL_BUFFER)
LIFETIME(Buffers, ARB, SITE_GL_BUFFER)
LIFETIME(Renderbuffers, , SITE_GL_RENDERBUFFER)
LIFETIME(Renderbuffers, EXT, SITE_GL_RENDERBUFFER)
LIFETIME(Renderbuffers, OES, SITE_GL_RENDERBUFFER)
LIFETIME(Framebuffers, , SITE_GL_FRAMEBUFFER)
LIFETIME(Framebuffers, EXT, SITE_GL_FRAMEBUFFER)
LIFETIME(Framebuffers, OES, SITE_GL_FRAMEBUFFER)
MAKES(glCreateBuffers, SITE_GL_BUFFER)
MAKES(glCreateRenderbuffers, SITE_GL_RENDERBUFFER)
MAKES(glCreateFramebuffers, SITE_GL_FRAMEBUFFER)
AFTER(glCreateTextures, (unsigned target, int count, unsigned *names), (target, count, names),
      made(SITE_GL_TEXTURE, count, names))

AFTER(glTexImage2D,
      (unsigned target, int level, unsigned format, int width, int height, int border, unsigned layout, unsigned type,
       const void *pixels),
      (target, level, format, width, height, border, layout, type, pixels),
      image_given(target, level, gl_image_bytes(format, width, height, 1)))
AFTER(glTexImage3D,
      (unsigned target, int level, unsigned format, int width, int height, int depth, int border, unsigned layout,
       unsigned type, const void *pixels),
      (target, level, format, width, height, depth, border, layout, type, pixels),
      image_given(target, level, gl_image_bytes(format, width, height, depth)))
AFTER(glCopyTexImage2D, (unsigned target, int level, unsigned format, int x, int y, int width, int height, int border),
      (target, level, format, x, y, width, height, border),
      image_given(target, level, gl_image_bytes(format, width, height, 1)))
AFTER(glCompressedTexImage2D,
      (unsigned target, int level, unsigned format, int width, int height, int border, int bytes, const void *data),
      (target, level, format, width, height, border, bytes, data), image_given(target, level, bytes))
AFTER(glTexImage2DMultisample, (unsigned target, int samples, unsigned format, int width, int height, uint8_t fixed),
      (target, samples, format, width, height, fixed),
      image_given(target, 0, sampled_bytes(samples, format, width, height)))
AFTER(glTexStorage2DMultisample, (unsigned target, int samples, unsigned format, int width, int height, uint8_t fixed),
      (target, samples, format, width, height, fixed),
      image_given(target, 0, sampled_bytes(samples, format, width, height)))
AFTER(glTexStorage2D, (unsigned target, int levels, unsigned format, int width, int height),
      (target, levels, format, width, height),
      storage_given(bound_to(target), target, levels, gl_image_bytes(format, width, height, 1)))
AFTER(glTexStorage3D, (unsigned target, int levels, unsigned format, int width, int height, int depth),
      (target, levels, format, width, height, depth),
      storage_given(bound_to(target), target, levels, gl_image_bytes(format, width, height, depth)))
AFTER(glTextureStorage2D, (unsigned name, int levels, unsigned format, int width, int height),
      (name, levels, format, width, height), storage_given(name, 0, levels, gl_image_bytes(format, width, height, 1)))
AFTER(glTextureStorage3D, (unsigned name, int levels, unsigned format, int width, int height, int depth),
      (name, levels, format, width, height, depth),
      storage_given(name, 0, levels, gl_image_bytes(format, width, height, depth)))
AFTER(glGenerateMipmap, (unsigned target), (target), mipmapped(bound_to(target), target))
AFTER(glGenerateMipmapEXT, (unsigned target), (target), mipmapped(bound_to(target), target))

// `which` is a target that the buffer is bound to, or its name.
#define BUFFER_STORAGE(function, name)                                                                        \
    AFTER(function, (unsigned which, intptr_t bytes, const void *data, unsigned usage), (which, bytes, data, usage), \
          sized(SITE_GL_BUFFER, name, bytes < INT64_C(1) << 40 ? bytes : -1))
BUFFER_STORAGE(glBufferData, bound_to(which))
BUFFER_STORAGE(glBufferDataARB, bound_to(which))
BUFFER_STORAGE(glBufferStorage, bound_to(which))
BUFFER_STORAGE(glNamedBufferData, which)
BUFFER_STORAGE(glNamedBufferStorage, which)

#define RENDERBUFFER_STORAGE(plain, multisample, name)                                                        \
    AFTER(plain, (unsigned which, unsigned format, int width, int height), (which, format, width, height),    \
          sized(SITE_GL_RENDERBUFFER, name, sampled_bytes(1, format, width, height)))                         \
    AFTER(multisample, (unsigned which, int samples, unsigned format, int width, int height),                 \
          (which, samples, format, width, height),                                                            \
          sized(SITE_GL_RENDERBUFFER, name, sampled_bytes(samples, format, width, height)))
RENDERBUFFER_STORAGE(glRenderbufferStorage, glRenderbufferStorageMultisample, bound_to(which))
RENDERBUFFER_STORAGE(glRenderbufferStorageEXT, glRenderbufferStorageMultisampleEXT, bound_to(which))
RENDERBUFFER_STORAGE(glNamedRenderbufferStorage, glNamedRenderbufferStorageMultisample, which)
// clang-format on
