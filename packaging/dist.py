"""Writes a tarball, a wheel and a .deb to dist/."""

import argparse
import platform
import shutil

import formats
from project import ARCHITECTURES, MOST_WHEEL_BYTES, ROOT
from stage import stage_portable
from toolchain import Toolchain


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", nargs="?", choices=ARCHITECTURES, default=platform.machine())
    architecture = parser.parse_args().architecture

    tree = stage_portable(Toolchain(architecture), ROOT / f"build-{architecture}")
    folder = ROOT / "dist"
    folder.mkdir(exist_ok=True)
    writers = [formats.write_tarball, formats.write_portable_wheel]
    if shutil.which("dpkg-deb"):
        writers.append(formats.write_deb)
    else:
        print("no .deb: dpkg-deb is not installed")
    for write in writers:
        package = write(tree, folder, architecture)
        print(package.relative_to(ROOT))
        if package.suffix == ".whl" and (size := package.stat().st_size) >= MOST_WHEEL_BYTES:
            raise SystemExit(f"the wheel is {size:,} bytes, but must be under {MOST_WHEEL_BYTES:,}: see {tree}")


if __name__ == "__main__":
    main()
