"""`gpuwhy env`, and the same facts in a recording."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from conftest import gpuwhy, needed_python

pytest_plugins = ["fake.fixtures"]


def env_of(*arguments):
    done = gpuwhy("env", "--format", "json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def verdicts_of(described):
    return {
        mismatch["id"]: mismatch["verdict"] for mismatch in described["mismatches"] if mismatch["id"] != "small-shm"
    }


def facts_of(done):
    with closing(sqlite3.connect(done.recording)) as database:
        return dict(database.execute("SELECT key, value FROM fact WHERE process = 0"))


class Environment:
    """A real virtual environment, with made-up packages that fail if they are imported."""

    def __init__(self, folder):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        self.python = folder / "bin" / "python"
        self.site = next(folder.glob("lib/python3*/site-packages"))

    def install(self, name, version, files=None):
        (self.site / f"{name}-{version}.dist-info").mkdir()
        for path, text in {f"{name}/__init__.py": "raise SystemExit(9)", **(files or {})}.items():
            (self.site / path).parent.mkdir(parents=True, exist_ok=True)
            (self.site / path).write_text(text)

    def install_torch(self, cuda):
        self.install("torch", "2.9.0", {"torch/version.py": f"cuda: Optional[str] = {cuda!r}\nhip = None\n"})


@pytest.fixture
def venv(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "no-toolkit"))
    environment = Environment(tmp_path / "venv")
    monkeypatch.setenv("PATH", str(environment.python.parent))
    return environment


def test_gpus_and_who_is_on_them(gpu):
    gpu.set(FAKE_GPU_COUNT=2)
    neighbour = gpu.neighbour(1000, device=1)
    described = env_of()
    assert [[process["pid"] for process in device["processes"]] for device in described["gpus"]] == [
        [],
        [neighbour.pid],
    ]
    assert described["facts"]["nvml.driver"] == "580.95.05"
    assert f"pid {neighbour.pid}" in gpuwhy("env").stdout


@pytest.mark.parametrize(
    ("cuda", "expected"),
    [
        ("12.1", {}),
        ("12.8", {"newer-minor-version": "harmless"}),
        ("13.0", {"driver-too-old": "fatal"}),
        (None, {"cpu-only-build": "fatal"}),
    ],
)
def test_pytorch_against_the_driver(gpu, venv, cuda, expected):
    gpu.set(FAKE_CUDA_VERSION=12020, FAKE_DRIVER_VERSION="535.104.05")
    venv.install_torch(cuda)
    assert verdicts_of(env_of()) == expected


def test_a_newer_ptxas_is_harmless_and_a_stale_plugin_is_fatal(gpu, venv):
    gpu.set(FAKE_CUDA_VERSION=12020)
    venv.install("jaxlib", "0.6.2")
    venv.install("jax_cuda12_plugin", "0.6.0")
    toolkit = {"nvidia/cuda_nvcc/bin/ptxas": "", "nvidia/cuda_nvcc/include/cuda.h": "#define CUDA_VERSION 12090\n"}
    venv.install("nvidia_cuda_nvcc_cu12", "12.9.86", toolkit)
    (venv.site / "nvidia/cuda_nvcc/bin/ptxas").chmod(0o755)
    assert verdicts_of(env_of()) == {"plugin-version": "fatal", "newer-ptxas": "harmless"}


@pytest.mark.parametrize(
    ("value", "is_hidden"), [("", True), ("-1", True), ("1", True), ("GPU-none", True), ("0,7", False)]
)
def test_hidden_devices(gpu, venv, value, is_hidden):
    gpu.set(CUDA_VISIBLE_DEVICES=value)
    assert verdicts_of(env_of()) == ({"devices-hidden": "fatal"} if is_hidden else {})


def test_a_driver_that_is_not_loaded(gpu, venv):
    gpu.set(FAKE_NVML="fail")
    assert verdicts_of(env_of()) == {"no-driver": "fatal"}


def test_a_shim_is_followed_to_its_interpreter(venv, tmp_path):
    venv.install_torch("12.8")
    shim = tmp_path / "python3"
    shim.write_text(f'#!/bin/sh\nexec "{venv.python}" "$@"\n')
    shim.chmod(0o755)
    assert env_of("--python", shim)["facts"]["env.build_cuda.pytorch"] == "12.8"


def test_real_pytorch_is_described_as_it_describes_itself():
    python = needed_python("full")
    script = "import importlib.metadata as m; print(m.version('torch'))"
    facts = env_of("--python", python)["facts"]
    assert facts["env.package.torch"] == subprocess.check_output([python, "-c", script], text=True).strip()
    assert facts["env.build.pytorch"] == "cpu"


def test_a_recording_has_the_same_facts_of_the_jobs_own_python_and_no_secrets(venv, run, monkeypatch):
    venv.install_torch("12.8")
    monkeypatch.setenv("PATH", os.defpath)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setenv("MY_SETTING", "not-on-the-list")
    done = run(venv.python, "-c", "import time; time.sleep(1)", "--api-key", "hunter2")
    recorded, described = facts_of(done), env_of("--python", venv.python)["facts"]
    keys = {key for key in described if key.startswith("env.")} - {"env.memory_available"}
    assert {"env.package.torch", "env.variable.OMP_NUM_THREADS", "env.kernel"} <= keys
    assert {key: recorded.get(key) for key in keys} == {key: described[key] for key in keys}
    assert b"not-on-the-list" not in done.recording.read_bytes()
    assert b"hunter2" not in done.recording.read_bytes()


def test_markdown_leaves_out_private_names_and_text_stays_text(venv, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XLA_FLAGS", f"\x1b[2J|<b> {socket.gethostname()}")
    markdown = gpuwhy("env", "--format", "markdown").stdout
    assert str(tmp_path) not in markdown
    assert "venv/bin/python" in markdown
    assert "|<b>" not in markdown
    assert "\x1b" not in markdown + gpuwhy("env").stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--format", "xml"], "text, json or markdown"),
        (["--python", "/no/such/python"], "No such file"),
        (["--python", "/dev/null"], "cannot run"),
        (["--python", "/bin/sh"], "not a Python"),
        (["extra"], "no arguments"),
    ],
)
def test_bad_calls(arguments, complaint):
    done = gpuwhy("env", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert complaint in done.stderr
