"""Draws for a few seconds with Mesa's software renderer."""

import ctypes
import time

SURFACELESS, OPENGL_API, COLOR_BUFFER = 0x31DD, 0x30A2, 0x4000
pointer = ctypes.c_void_p
egl = ctypes.CDLL("libEGL.so.1")
egl.eglGetPlatformDisplay.restype = egl.eglCreateContext.restype = egl.eglGetProcAddress.restype = pointer
display = pointer(egl.eglGetPlatformDisplay(SURFACELESS, None, None))
assert egl.eglInitialize(display, None, None)
egl.eglBindAPI(OPENGL_API)
context = pointer(egl.eglCreateContext(display, None, None, None))
assert egl.eglMakeCurrent(display, None, None, context)  # CAUSE
clear = ctypes.CFUNCTYPE(None, ctypes.c_uint)(egl.eglGetProcAddress(b"glClear"))
start = time.monotonic()
while time.monotonic() - start < 3:
    clear(COLOR_BUFFER)
