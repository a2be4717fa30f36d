"""A compiler for the oldest supported glibc, and gpuwhy's libraries built for it, all from conda-forge."""

import os
import subprocess
import zlib

import conda_forge
from project import ARCHITECTURES, OLDEST_GLIBC, ROOT

LIBRARIES = ["elfutils", "jansson", "libevent", "libsqlite", "ncurses", "zlib", "zstd", "liblzma-devel"]
# These would let the compiler see this machine's headers and libraries.
HOST_SETTINGS = {"CFLAGS", "CPPFLAGS", "LDFLAGS", "CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "PKG_CONFIG_PATH"}


class Toolchain:
    def __init__(self, architecture):
        self.architecture = architecture
        self.triple = f"{architecture}-conda-linux-gnu"
        self.tools = (ROOT / ".deps").resolve() / f"compiler-{architecture}"
        # The name follows the list, so that a folder made for another list is never taken for this one.
        self.libraries = self.tools.with_name(f"libraries-{architecture}-{zlib.crc32(repr(LIBRARIES).encode()):08x}")
        self.sysroot = self.tools / self.triple / "sysroot"

    def install(self):
        platform = ARCHITECTURES[self.architecture]["conda"]
        if not self.tools.exists():
            compiler = [f"gcc_impl_{platform}=14", f"sysroot_{platform}={OLDEST_GLIBC}"]
            conda_forge.create(self.tools, [*compiler, "cmake", "ninja", "pkg-config", "patchelf"])
        if not self.libraries.exists():
            conda_forge.create(self.libraries, LIBRARIES, platform, OLDEST_GLIBC)

    def program(self, name):
        prefixed = self.tools / "bin" / f"{self.triple}-{name}"
        return prefixed if prefixed.exists() else self.tools / "bin" / name

    def output_of(self, name, *arguments):
        return subprocess.check_output([self.program(name), *arguments], text=True, env=self.environment())

    def environment(self):
        environment = {name: value for name, value in os.environ.items() if name not in HOST_SETTINGS}
        return {**environment, "PKG_CONFIG_LIBDIR": str(self.libraries / "lib" / "pkgconfig"), "LC_ALL": "C"}

    def cmake_settings(self):
        return {
            "CMAKE_GENERATOR": "Ninja",
            "CMAKE_MAKE_PROGRAM": self.program("ninja"),
            "CMAKE_SYSTEM_NAME": "Linux",
            "CMAKE_SYSTEM_PROCESSOR": self.architecture,
            "CMAKE_SYSROOT": self.sysroot,
            "CMAKE_C_COMPILER": self.program("gcc"),
            "CMAKE_C_FLAGS": "-D__NO_STRING_INLINES",  # the old headers' macros predate what gcc now does better
            "CMAKE_EXE_LINKER_FLAGS": f"-Wl,-rpath-link,{self.libraries / 'lib'}",
            "PKG_CONFIG_EXECUTABLE": self.tools / "bin" / "pkg-config.bin",
        }
