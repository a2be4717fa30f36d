"""What libgpuwhy.so exports and needs, and its OpenGL declarations against the real headers."""

import re
import subprocess
from pathlib import Path

import pytest
from conftest import GPUWHY, PROGRAMS, ROOT


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def library():
    folder = Path(GPUWHY).resolve().parent
    places = [folder / place / "libgpuwhy.so" for place in (".", "../lib/gpuwhy", "../lib64/gpuwhy")]
    return next(place for place in places if place.exists())


def test_it_exports_only_what_is_listed(library):
    symbols = output_of("nm", "--dynamic", "--defined-only", "--format=posix", library).splitlines()
    exported = {line.split()[0].split("@")[0] for line in symbols} - {"GPUWHY"}
    assert exported == {name for path in (ROOT / "tests/exports").glob("*.txt") for name in path.read_text().split()}


def test_it_needs_only_the_c_library(library):
    needed = re.findall(r"\(NEEDED\).*\[(.*?)\.so", output_of("readelf", "--dynamic", library))
    assert "libc" in needed
    assert [name for name in needed if not re.fullmatch(r"libc|libdl|libpthread|ld-linux.*", name)] == []


def preprocessed(*arguments, **options):
    return output_of("cc", "-E", "-P", "-D_GNU_SOURCE", f"-I{ROOT}/src", *arguments, **options)


def parameters_by_function(pattern, text):
    return {name: [] if found == "void" else found.split(",") for name, found in re.findall(pattern, text)}


@pytest.mark.skipif(not Path("/usr/include/GL/glext.h").exists(), reason="needs the OpenGL headers")
def test_each_opengl_hook_has_the_headers_parameters():
    def sizes(parameters):
        return [
            "word" if re.search(r"\*|ptr|GLX|long|EGL(Display|Config|Context|Surface)", one) else "int"
            for one in parameters
        ]

    hooks = parameters_by_function(
        r"\bhook_(e?gl\w+) *\(([^)]*)\) *\{", preprocessed(*(ROOT / "src/preload/gl").glob("*.c"))
    )
    includes = "".join(f"#include <{name}.h>\n" for name in ("GL/gl", "GL/glx", "EGL/egl"))
    header = preprocessed("-DGL_GLEXT_PROTOTYPES", "-DGLX_GLXEXT_PROTOTYPES", "-xc", "-", input=includes)
    declared = parameters_by_function(r"\b(e?gl\w+) *\( *([^)]*?) *\)", header)
    checked = {name for name in hooks if not name.endswith("OES")}  # those are OpenGL ES 1's aliases
    assert len(checked) > 60
    assert {name: sizes(hooks[name]) for name in checked} == {name: sizes(declared[name]) for name in checked}


def test_the_tables_have_no_data_race(tmp_path):
    core = [
        ROOT / f"src/preload/core/{name}.c" for name in ("session", "sites", "objects", "events", "index", "registry")
    ]
    command = ["cc", "-g", "-O1", "-fsanitize=thread", "-Wno-tsan", "-D_GNU_SOURCE", f"-I{ROOT}/src", "-pthread"]
    subprocess.run([*command, PROGRAMS / "hooks/tables_race.c", *core, "-o", tmp_path / "race"], check=True)
    # ThreadSanitizer cannot cope with the address randomisation of recent kernels.
    done = subprocess.run(["setarch", "-R", tmp_path / "race"], capture_output=True, text=True)
    if done.stderr.startswith("setarch:"):
        pytest.skip(done.stderr)
    assert (done.returncode, done.stdout, done.stderr) == (0, "balanced\n", "")
