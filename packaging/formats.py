"""Each function packs a staged tree into a folder, and returns the package's path."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from project import ARCHITECTURES, OLDEST_GLIBC, ROOT, SUMMARY, VERSION


def files_of(tree):
    return sorted(path for path in tree.rglob("*") if path.is_file())


def public_mode(path):
    """The same whatever the builder's umask."""
    return 0o755 if os.access(path, os.X_OK) else 0o644


def write_tarball(tree, folder, architecture):
    name = f"gpuwhy-{VERSION}-linux-{architecture}"
    with tarfile.open(folder / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        for path in files_of(tree):
            entry = archive.gettarinfo(path, f"{name}/{path.relative_to(tree)}")
            entry.uid, entry.gid, entry.uname, entry.gname, entry.mode = 0, 0, "root", "root", public_mode(path)
            with path.open("rb") as content:
                archive.addfile(entry, content)
    return folder / f"{name}.tar.gz"


def python_metadata():
    readme = ROOT / "README.md"
    return (
        f"Metadata-Version: 2.1\nName: gpuwhy\nVersion: {VERSION}\nSummary: {SUMMARY}\nLicense: MIT\n"
        f"Description-Content-Type: text/markdown\n\n{readme.read_text() if readme.exists() else ''}"
    )


def write_wheel(tree, folder, platforms):
    """The program itself is the wheel's script. A Python launcher would cost time and leave SIGPIPE ignored."""
    from wheel.wheelfile import WheelFile

    name = f"gpuwhy-{VERSION}"
    path = folder / f"{name}-py3-none-{'.'.join(platforms)}.whl"
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    with WheelFile(path, "w") as wheel:
        for source in files_of(tree):
            inside = f"scripts/{source.name}" if source.parent == tree / "bin" else f"data/{source.relative_to(tree)}"
            wheel.write(str(source), f"{name}.data/{inside}")
        wheel.write(str(ROOT / "contrib" / "gpuwhy_kernel.py"), "gpuwhy_kernel.py")
        wheel.write(str(ROOT / "LICENSE"), f"{name}.dist-info/LICENSE")
        wheel.writestr(f"{name}.dist-info/METADATA", python_metadata())
        wheel.writestr(
            f"{name}.dist-info/WHEEL", f"Wheel-Version: 1.0\nGenerator: gpuwhy\nRoot-Is-Purelib: false\n{tags}"
        )
    return path


def write_portable_wheel(tree, folder, architecture):
    return write_wheel(
        tree, folder, [f"manylinux_{OLDEST_GLIBC.replace('.', '_')}_{architecture}", f"manylinux2014_{architecture}"]
    )


def write_deb(tree, folder, architecture):
    architecture = ARCHITECTURES[architecture]["debian"]
    path = folder / f"gpuwhy_{VERSION}_{architecture}.deb"
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        shutil.copytree(tree, root / "usr")
        shutil.copy(ROOT / "LICENSE", root / "usr" / "share" / "doc" / "gpuwhy" / "copyright")
        (root / "DEBIAN").mkdir()
        (root / "DEBIAN" / "control").write_text(
            f"Package: gpuwhy\nVersion: {VERSION}\nArchitecture: {architecture}\nMaintainer: The gpuwhy authors\n"
            f"Installed-Size: {sum(file.stat().st_size for file in files_of(tree)) // 1024}\n"
            f"Depends: libc6 (>= {OLDEST_GLIBC})\nSection: devel\nPriority: optional\nDescription: {SUMMARY}\n"
        )
        for entry in [root, *root.rglob("*")]:
            entry.chmod(public_mode(entry))
        subprocess.run(
            ["dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", root, path],
            check=True,
            stdout=subprocess.DEVNULL,
        )
    return path
