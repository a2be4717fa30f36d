// needs: gpu egl
// expect: gpu-leak/graphics
// also: gpu-starved host-leak
// build: -ldl
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

enum {
    DEVICE_PLATFORM = 0x313F,
    OPENGL_API = 0x30A2,
    TEXTURE_2D = 0x0DE1,
    RGBA8 = 0x8058,
    RGBA = 0x1908,
    BYTES = 0x1401
};
static void *(*lookup)(const char *);
#define CALL(type, name) ((type(*)())lookup(#name))

int main(void) {
    static char pixels[1024 * 1024 * 4];
    lookup = dlsym(dlopen("libEGL.so.1", RTLD_NOW), "eglGetProcAddress");
    void *device;
    int devices = 0;
    CALL(int, eglQueryDevicesEXT)(1, &device, &devices);
    void *display = CALL(void *, eglGetPlatformDisplayEXT)(DEVICE_PLATFORM, device, NULL);
    if (!devices || !CALL(int, eglInitialize)(display, NULL, NULL)) return 1;
    CALL(int, eglBindAPI)(OPENGL_API);
    void *context = CALL(void *, eglCreateContext)(display, NULL, NULL, NULL);
    if (!CALL(int, eglMakeCurrent)(display, NULL, NULL, context)) return 1;
    for (int frame = 0; frame < 400; frame++) {
        unsigned texture;
        CALL(void, glGenTextures)(1, &texture); // CAUSE
        CALL(void, glBindTexture)(TEXTURE_2D, texture);
        CALL(void, glTexImage2D)(TEXTURE_2D, 0, RGBA8, 1024, 1024, 0, RGBA, BYTES, pixels); // CAUSE
        CALL(void, glGenerateMipmap)(TEXTURE_2D);
        CALL(void, glFinish)();
        usleep(20000);
    }
    printf("rendered on %s\n", CALL(char *, glGetString)(0x1F01));
}
