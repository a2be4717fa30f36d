"""Builds gpuwhy into the relocatable tree (bin, lib, share) that every kind of package holds."""

import os
import re
import shutil
import subprocess

import conda_forge
from project import OLDEST_GLIBC, ROOT

GLIBC = re.compile(r"(lib(c|m|dl|rt|pthread)|ld-linux.*)\.so\.\d+")


def build_and_install(cmake, settings, build, tree, environment=None):
    settings = {"GPUWHY_WERROR": os.environ.get("WERROR", "OFF"), **settings}
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    shutil.rmtree(tree, ignore_errors=True)
    for arguments in (
        ["-S", ROOT, "-B", build, "--log-level=WARNING", *definitions],
        ["--build", build, "--parallel", str(len(os.sched_getaffinity(0)))],
        ["--install", build, "--prefix", tree],
    ):
        done = subprocess.run([cmake, *arguments], env=environment, stdout=subprocess.PIPE, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stdout)


def needed_beyond_glibc(toolchain, binary):
    return [
        name for name in toolchain.output_of("patchelf", "--print-needed", binary).split() if not GLIBC.fullmatch(name)
    ]


def bundle_libraries(toolchain, binary, folder):
    """Copies all that the binary needs, directly or not. Returns the files that were copied from."""
    originals = []
    for name in needed_beyond_glibc(toolchain, binary):
        if not (folder / name).exists():
            originals.append(toolchain.libraries / "lib" / name)
            shutil.copy(originals[-1], folder / name)
            originals += bundle_libraries(toolchain, folder / name, folder)
    return originals


def bundle_licences(toolchain, originals, folder):
    shipped = {str(path.resolve().relative_to(toolchain.libraries)) for path in originals}
    index = ["The libraries in lib/gpuwhy are conda-forge's builds of these packages, and may be replaced.", ""]
    for package in conda_forge.installed_packages(toolchain.libraries):
        if shipped.intersection(package["files"]):
            index.append(f"{package['name']} {package['version']} {package['build']}: {package['license']}")
            if package["license"] != "blessing":  # SQLite is in the public domain, and comes with no text
                shutil.copytree(toolchain.libraries / "licenses" / package["name"], folder / package["name"])
    index += ["", "GCC's unwinder and demangler are linked in: GPL-3.0-only WITH GCC-exception-3.1"]
    shutil.copytree(toolchain.tools / "share" / "licenses" / "gcc", folder / "gcc")
    (folder / "README").write_text("\n".join(index) + "\n")


def check_glibc_version(toolchain, binary):
    def as_numbers(version):
        return [int(part) for part in version.split(".")]

    for version in re.findall(r"GLIBC_([\d.]+)", toolchain.output_of("readelf", "--version-info", binary)):
        if as_numbers(version) > as_numbers(OLDEST_GLIBC):
            raise SystemExit(f"{binary} needs glibc {version}, but packages must run on {OLDEST_GLIBC}")


def stage_portable(toolchain, build):
    """A tree that needs nothing but glibc, of any supported version."""
    tree = build / "tree"
    program, library = tree / "bin" / "gpuwhy", tree / "lib" / "gpuwhy" / "libgpuwhy.so"
    toolchain.install()
    cache = build / "CMakeCache.txt"
    if cache.exists() and str(toolchain.libraries) not in cache.read_text():
        shutil.rmtree(build)  # CMake would go on linking the libraries that it found before
    settings = {**toolchain.cmake_settings(), "GPUWHY_BUNDLE": "ON"}
    build_and_install(toolchain.program("cmake"), settings, build, tree, toolchain.environment())

    if extra := needed_beyond_glibc(toolchain, library):
        raise SystemExit(f"libgpuwhy.so must need glibc alone, but needs {', '.join(extra)}")
    toolchain.output_of("strip", "--strip-debug", program, library)
    # conda-forge's gcc adds its own folder to every search path. RPATH, unlike RUNPATH, comes before LD_LIBRARY_PATH,
    # which on a cluster is full of other builds of the same libraries.
    toolchain.output_of("patchelf", "--remove-rpath", library)
    toolchain.output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib/gpuwhy", program)

    originals = bundle_libraries(toolchain, program, library.parent)
    bundle_licences(toolchain, originals, tree / "share" / "doc" / "gpuwhy" / "licenses")
    for binary in [program, *library.parent.iterdir()]:
        check_glibc_version(toolchain, binary)
    return tree


def can_build_natively():
    if not all(map(shutil.which, ["cc", "c++", "make", "cmake", "pkg-config"])):
        return False
    libraries = ["sqlite3", "libdw", "jansson", "libevent_extra", "ncursesw", "zlib"]
    return subprocess.run(["pkg-config", "--exists", *libraries]).returncode == 0


def stage_native(build):
    """A tree that uses this machine's own libraries."""
    build_and_install("cmake", {}, build, build / "tree")
    return build / "tree"
