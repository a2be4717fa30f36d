"""Someone who is not root, has an empty home folder, and has never seen the checkout."""

import os
import platform
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from conftest import ROOT

NOBODY = 65534
SYSTEM_PYTHON = "/usr/bin/python3"


def package(pattern):
    machine = platform.machine()
    found = list(
        (ROOT / "dist").glob(pattern.format(machine=machine, debian={"x86_64": "amd64"}.get(machine, "arm64")))
    )
    assert found, "run `make dist` first"
    return max(found, key=os.path.getmtime)


def wheel():
    return package("*{machine}.whl")


class Newcomer:
    def __init__(self, home):
        self.home = home
        self.identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
        self.environment = {"PATH": "/usr/bin:/bin", "HOME": str(home), "LANG": "C.UTF-8"}

    def take(self, path):
        return Path(shutil.copy(path, self.home))

    def run(self, *command, env=None):
        options = {"capture_output": True, "text": True, "cwd": self.home, "timeout": 280, **self.identity}
        done = subprocess.run(list(map(str, command)), env=self.environment | (env or {}), **options)
        if done.returncode != 0:
            pytest.fail(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def pip_install(self, source):
        self.run(SYSTEM_PYTHON, "-m", "venv", "venv")
        self.run("venv/bin/pip", "install", "--no-index", source)
        return self.home / "venv" / "bin" / "gpuwhy"


@contextmanager
def newcomer():
    with tempfile.TemporaryDirectory(prefix="gpuwhy-user-") as home:
        if os.getuid() == 0:
            os.chown(home, NOBODY, NOBODY)
            os.chmod(home, 0o755)  # root in a user namespace has no right to it otherwise
        yield Newcomer(Path(home))
