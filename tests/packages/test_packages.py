"""Each way of installing gpuwhy gives a program that names a leak, outside the checkout and without root."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT, alarms_of, marked_lines
from newcomer import SYSTEM_PYTHON, newcomer, package, wheel

LEAK = Path(__file__).with_name("leak.c")
TRIPLE = f"{platform.machine()}-conda-linux-gnu"
COMPILER = ROOT / ".deps" / f"compiler-{platform.machine()}"


@pytest.fixture
def user():
    with newcomer() as someone:
        yield someone


def assert_names_the_leak(user, gpuwhy, inside=()):
    subprocess.run([COMPILER / "bin" / f"{TRIPLE}-gcc", "-g", user.take(LEAK), "-o", user.home / "leak"], check=True)
    verdict = user.run(*inside, gpuwhy, "run", "-o", "leak.gpuwhy", "--", "./leak").stderr
    assert "warning[host-leak]" in verdict
    [alarm] = alarms_of(json.loads(user.run(*inside, gpuwhy, "report", "--format", "json", "leak.gpuwhy").stdout))
    assert (Path(alarm["where"]["file"]).name, [alarm["where"]["line"]]) == (LEAK.name, marked_lines(LEAK))


def unpack_tarball(user, folder="unpacked"):
    user.run("mkdir", folder)
    user.run("tar", "-xf", user.take(package("*-{machine}.tar.gz")), "--strip-components=1", "-C", folder)
    return user.home / folder


def test_wheel(user):
    gpuwhy = user.pip_install(user.take(wheel()))
    assert_names_the_leak(user, gpuwhy)
    assert "Jupyter" in user.run("venv/bin/python", "-m", "gpuwhy_kernel", "--help").stdout
    user.run("venv/bin/pip", "uninstall", "--yes", "gpuwhy")
    assert [
        path
        for path in (user.home / "venv").rglob("*")
        if "gpuwhy" in str(path.relative_to(user.home)) and path.is_file()
    ] == []


def test_the_wheel_is_small_and_holds_no_tls_stack():
    assert wheel().stat().st_size < 4e6
    with zipfile.ZipFile(wheel()) as archive:
        assert [name for name in archive.namelist() if re.search("ssl|tls|crypto|terminfo", name)] == []


def test_tarball_in_an_odd_folder_through_a_link(user):
    user.run("ln", "-s", unpack_tarball(user, "my tools") / "bin" / "gpuwhy", "gpuwhy")
    assert_names_the_leak(user, "./gpuwhy")


def test_tarball_on_the_oldest_glibc(user):
    """The root folder holds glibc 2.17 and nothing else."""
    if not shutil.which("bwrap") or subprocess.run(["bwrap", "--bind", "/", "/", "true"], **user.identity).returncode:
        pytest.skip("bubblewrap is missing, or may not make namespaces")
    glibc = user.home / "glibc"
    shutil.copytree(
        COMPILER / TRIPLE / "sysroot" / "lib64", glibc, ignore=lambda _, names: [n for n in names if ".so." not in n]
    )
    inside = ["bwrap", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", user.home, user.home]
    inside += ["--ro-bind", glibc, "/lib64", "--symlink", "lib64", "/lib"]
    assert "version 2.17" in user.run(*inside, "/lib64/libc.so.6").stdout
    assert_names_the_leak(user, unpack_tarball(user) / "bin" / "gpuwhy", inside)


def test_deb(user):
    deb = user.take(package("*_{debian}.deb"))
    assert user.run("dpkg-deb", "--field", deb, "Depends").stdout == "libc6 (>= 2.17)\n"
    user.run("mkdir", "-p", "root/var/lib/dpkg")
    options = ["--root=root", "--log=dpkg.log", "--force-not-root", "--force-depends", "--force-bad-path"]
    user.run("dpkg", *options, "--install", deb)
    assert_names_the_leak(user, "root/usr/bin/gpuwhy")


def test_make_install(user):
    subprocess.run(["make", "install", "PREFIX=/opt/tools", f"DESTDIR={user.home}/staged"], cwd=ROOT, check=True)
    assert_names_the_leak(user, "staged/opt/tools/bin/gpuwhy")


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("machine_has_the_libraries", [True, False])
def test_pip_install_from_git(user, machine_has_the_libraries):
    """pip runs as the caller, whose settings reach the package index."""
    environment = os.environ if machine_has_the_libraries else os.environ | {"PKG_CONFIG_LIBDIR": str(user.home)}
    subprocess.run([SYSTEM_PYTHON, "-m", "venv", user.home / "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", user.home / "venv" / "bin" / "python"]
    subprocess.run([*pip, "install", "--no-cache-dir", f"git+file://{ROOT}"], env=environment, check=True)
    assert (user.home / "venv" / "lib" / "gpuwhy" / "libdw.so.1").exists() != machine_has_the_libraries
    assert_names_the_leak(user, "venv/bin/gpuwhy")


def test_job_starts_as_it_would_bare(user):
    gpuwhy = unpack_tarball(user) / "bin" / "gpuwhy"

    def bare_and_watched(*job):
        return [user.run(*prefix, *job).stdout.splitlines() for prefix in ([], [gpuwhy, "run", "--"])]

    bare, watched = bare_and_watched("env")
    assert [line for line in watched if not line.startswith(("GPUWHY_", "LD_PRELOAD=", "ASAN_OPTIONS="))] == bare
    bare, watched = bare_and_watched("grep", "-E", "^Sig(Blk|Ign|Cgt)", "/proc/self/status")
    assert watched == bare


def test_libraries_of_the_same_name_in_ld_library_path_do_no_harm(user):
    tree = unpack_tarball(user)
    for library in (tree / "lib" / "gpuwhy").iterdir():
        (user.home / library.name).write_text("not a library, though long enough to be read as one " * 10)
    done = user.run(tree / "bin" / "gpuwhy", "--version", env={"LD_LIBRARY_PATH": str(user.home)})
    assert re.fullmatch(r"gpuwhy [\d.]+\n", done.stdout)


def test_bundled_libraries_come_with_their_licences(user):
    licences = unpack_tarball(user) / "share" / "doc" / "gpuwhy" / "licenses"
    listed = set(re.findall(r"^(\S+) \S+ \S+: ", (licences / "README").read_text(), re.MULTILINE))
    assert listed >= {"elfutils", "jansson", "libevent", "libsqlite", "libzlib", "ncurses"}
    assert [name for name in listed - {"libsqlite"} if not any((licences / name).iterdir())] == []
