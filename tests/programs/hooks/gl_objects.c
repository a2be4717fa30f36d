// Makes two of every OpenGL object and deletes one. With LINKED it links to the functions; otherwise its argument says
// how it looks them up. With GLX it draws on an X display, and otherwise through EGL without a surface.
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <GL/glx.h>
#include <assert.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static const char *route;

#ifdef LINKED
#define GL(name) name
#else
#define GL(name) ((__typeof__(&name))find(#name))

static void *find(const char *name) {
    void *egl = dlopen("libEGL.so.1", RTLD_NOW), *gl = dlopen("libGL.so.1", RTLD_NOW);
    // "mixed" makes objects through one library's stubs and deletes them through another's.
    bool by_dlsym = !strcmp(route, "dlsym") || (!strcmp(route, "mixed") && strstr(name, "Delete"));
    if (by_dlsym) return dlsym(name[0] == 'e' ? egl : gl, name);
#ifdef GLX
    void *(*look_up)(const char *) = dlsym(gl, "glXGetProcAddressARB");
#else
    void *(*look_up)(const char *) = dlsym(egl, "eglGetProcAddress");
#endif
    return look_up(name);
}
#endif

#ifdef GLX
static Display *display;
static GLXFBConfig config;
static GLXPbuffer surface;

static void open_display(void) {
    int count;
    assert((display = XOpenDisplay(NULL)));
    config = *GL(glXChooseFBConfig)(display, 0, (int[]){GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, 0}, &count);
    surface = GL(glXCreatePbuffer)(display, config, (int[]){GLX_PBUFFER_WIDTH, 8, GLX_PBUFFER_HEIGHT, 8, 0});
}
#define CREATE(shared) GL(glXCreateNewContext)(display, config, GLX_RGBA_TYPE, shared, True)
#define USE(context) assert(GL(glXMakeContextCurrent)(display, surface, surface, context))
#define DESTROY(context) GL(glXDestroyContext)(display, context)
#else
static EGLDisplay display;

static void open_display(void) {
    display = GL(eglGetPlatformDisplay)(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    assert(GL(eglInitialize)(display, NULL, NULL) && GL(eglBindAPI)(EGL_OPENGL_API));
}
#define CREATE(shared) GL(eglCreateContext)(display, NULL, shared, NULL)
#define USE(context) assert(GL(eglMakeCurrent)(display, NULL, NULL, context))
#define DESTROY(context) GL(eglDestroyContext)(display, context)
#endif

static void make_everything(bool keeps) {
    GLuint name;
    GL(glGenTextures)(1, &name); // gl-texture 65536
    GL(glBindTexture)(GL_TEXTURE_2D, name);
    GL(glTexImage2D)(GL_TEXTURE_2D, 0, GL_RGBA8, 512, 512, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    GL(glTexImage2D)(GL_TEXTURE_2D, 0, GL_RGBA32F, 64, 48, 0, GL_RGBA, GL_FLOAT, NULL);
    GL(glGenerateMipmap)(GL_TEXTURE_2D);
    GL(glGenerateMipmap)(GL_TEXTURE_2D);
    if (!keeps) GL(glDeleteTextures)(1, &name);

    GL(glGenTextures)(1, &name); // gl-texture 6144
    GL(glBindTexture)(GL_TEXTURE_CUBE_MAP, name);
    GL(glTexStorage2D)(GL_TEXTURE_CUBE_MAP, 1, GL_RGBA8, 16, 16);
    if (!keeps) GL(glDeleteTextures)(1, &name);

    GL(glGenBuffers)(1, &name); // gl-buffer 5000
    GL(glBindBuffer)(GL_ARRAY_BUFFER, name);
    GL(glBufferData)(GL_ARRAY_BUFFER, 5000, NULL, GL_STATIC_DRAW);
    if (!keeps) GL(glDeleteBuffers)(1, &name);

    GL(glCreateBuffers)(1, &name); // gl-buffer 7000
    GL(glNamedBufferData)(name, 7000, NULL, GL_STATIC_DRAW);
    if (!keeps) GL(glDeleteBuffers)(1, &name);

    GL(glGenRenderbuffers)(1, &name); // gl-renderbuffer 16384
    GL(glBindRenderbuffer)(GL_RENDERBUFFER, name);
    GL(glRenderbufferStorageMultisample)(GL_RENDERBUFFER, 4, GL_DEPTH24_STENCIL8, 32, 32);
    if (!keeps) GL(glDeleteRenderbuffers)(1, &name);

    GL(glGenFramebuffers)(1, &name); // gl-framebuffer 0
    if (!keeps) GL(glDeleteFramebuffers)(1, &name);
    GL(glFinish)();
    assert(GL(glGetError)() == GL_NO_ERROR);
}

// Each error is the job's to read, once.
static void make_errors(void) {
    GL(glEnable)(0xFFFF);
    GL(glTexImage2D)(GL_PROXY_TEXTURE_2D, 0, GL_RGBA8, 4096, 4096, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    assert(GL(glGetError)() == GL_INVALID_ENUM && GL(glGetError)() == GL_NO_ERROR);
    GL(glBufferData)(GL_ARRAY_BUFFER, -1, NULL, GL_STATIC_DRAW);
    assert(GL(glGetError)() == GL_INVALID_VALUE && GL(glGetError)() == GL_NO_ERROR);
}

int main(int argc, char **argv) {
    GLuint names[3];
    route = argv[argc - 1];
    open_display();
    void *doomed = CREATE(NULL), *first = CREATE(NULL);
    void *sharing = CREATE(first); // gl-context 0

    USE(doomed); // all goes with it
    GL(glGenTextures)(3, names);
    USE(first); // its framebuffers go with it, and its texture stays with the share group
    GL(glGenFramebuffers)(3, names);
    GL(glGenTextures)(1, names); // gl-texture 0
    USE(sharing);
    DESTROY(first);
    DESTROY(doomed);

    make_everything(false);
    make_everything(true);
    make_errors();
    printf("%s\n", GL(glGetString)(GL_RENDERER));
}
