"""The OpenGL hooks on Mesa's software renderer, and the OptiX hook on a stand-in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PROGRAMS
from recorded import Recorded, marked_objects

SOURCE = PROGRAMS / "hooks/gl_objects.c"
SOFTWARE = {"LIBGL_ALWAYS_SOFTWARE": 1, "LP_NUM_THREADS": 0, "MESA_SHADER_CACHE_DISABLE": "true"}
ROUTES = {
    "linked": ["-DLINKED", "-lEGL", "-lGL"],
    "linked-now": ["-DLINKED", "-Wl,-z,now,-z,relro", "-fno-plt", "-lEGL", "-lOpenGL", "-lGLX"],
    "linked-fixed": ["-DLINKED", "-no-pie", "-fno-pie", "-lEGL", "-lGL"],
    "dlsym": ["-ldl"],
    "address": ["-ldl"],
    "mixed": ["-ldl"],
}
needs_gl = pytest.mark.skipif(not Path("/usr/include/EGL/egl.h").exists(), reason="needs Mesa and its headers")


@pytest.fixture(scope="module")
def display():
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, pass_fds=[writer], stderr=subprocess.DEVNULL) as server, open(reader) as number:
        os.close(writer)
        yield ":" + number.readline().strip()
        server.terminate()


def check_objects(done, system):
    assert done.status == 0, done.stderr
    recorded = Recorded(done.recording)
    assert recorded.live(SOURCE) == marked_objects(SOURCE)
    assert recorded.last("gl.frames") == 2
    assert recorded.facts()["gl.renderer"] == done.stdout.strip()
    assert [event["name"] for event in recorded.events("gl-renderer")] == [system]


@needs_gl
@pytest.mark.parametrize("route", ROUTES)
def test_egl_objects_are_seen_by_every_route(run, compile_c, route):
    check_objects(run(compile_c(SOURCE, *ROUTES[route]), route, env=SOFTWARE), "egl")


@needs_gl
@pytest.mark.parametrize("route", ["linked", "linked-now", "dlsym", "mixed"])
def test_glx_objects_are_seen_by_every_route(run, compile_c, display, route):
    program = compile_c(SOURCE, "-DGLX", *ROUTES[route], "-lX11")
    check_objects(run(program, route, env=SOFTWARE | {"DISPLAY": display}), "glx")


@needs_gl
def test_a_python_extension_that_links_to_opengl_is_seen(run, compile_c):
    library = compile_c(SOURCE, "-shared", "-fPIC", *ROUTES["linked"])
    code = f"import ctypes as c; c.CDLL('{library}').main(1, (c.c_char_p * 1)(b'linked'))"
    check_objects(run(sys.executable, "-c", code, env=SOFTWARE), "egl")


def test_variables_named_like_opengl_functions_stay_the_jobs_own(run, compile_c):
    library = compile_c("hooks/gl_variables.c", "-shared", "-fPIC")
    done = run(sys.executable, "-c", f"import ctypes; print(ctypes.CDLL('{library}').set_variables())")
    assert (done.status, done.stdout) == (0, "1\n")


@pytest.mark.parametrize(
    "table, launches",
    [((22, 36, 28), 100), ((105, 52, 41), 100), ((118, 60, 49), 100), ((105, 60, 41), 0), ((999, 52, 41), 0)],
)
def test_optix_launches_are_counted_or_said_not_to_be(run, compile_c, table, launches):
    compile_c("hooks/optix.c", "-DLIBRARY", "-shared", "-fPIC", output="libnvoptix.so.1")
    done = run(compile_c("hooks/optix.c", "-ldl"), *table)
    assert (done.status, done.stdout) == (0, "done\n"), done.stderr
    recorded = Recorded(done.recording)
    assert recorded.last("gpu.launches") == launches
    assert ("not_checked.OptiX launches" in recorded.facts()) == (not launches)
