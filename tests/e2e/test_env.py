"""`gpuwhy env`, and the same facts in a recording."""

import json
import os
import re
import shutil
import socket
import sqlite3
import struct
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
    ("plugin", "fits"), [("0.6.2.dev20260101", True), ("0.6.2.post1", True), ("0.6.2rc1", True), ("0.6.21", False)]
)
def test_only_the_numbers_of_jaxs_plugin_must_agree(gpu, venv, plugin, fits):
    venv.install("jaxlib", "0.6.2")
    venv.install("jax_cuda12_plugin", plugin)
    assert verdicts_of(env_of()) == ({} if fits else {"plugin-version": "fatal"})


@pytest.mark.parametrize(
    ("package", "sm", "driver", "advice"),
    [
        ("torch", 90, 13000, "^pip .*cu130"),
        ("torch", 70, 13000, "^pip .*cu126"),
        ("torch", 61, 12080, "^pip .*cu126"),
        ("torch", 120, 12080, "^pip .*cu128"),
        ("torch", 80, 11040, "^pip .*cu118"),
        ("torch", 87, 13020, "^pip .*cu132"),
        ("torch", 30, 11040, "from source"),
        ("jaxlib", 90, 13000, "^pip .*cuda13"),
        ("jaxlib", 70, 13000, "^pip .*cuda12"),
        ("jaxlib", 70, 11040, "^update the driver to 525 .*cuda12"),
    ],
)
def test_the_advised_build_has_code_for_the_gpu_and_runs_on_the_driver(gpu, venv, package, sm, driver, advice):
    gpu.set(FAKE_GPU_SM=sm, FAKE_CUDA_VERSION=driver)
    venv.install(package, "2.9.0", {"torch/version.py": "cuda = None\nhip = None\n"} if package == "torch" else {})
    [fix] = [mismatch["fix"] for mismatch in env_of()["mismatches"] if mismatch["id"] == "cpu-only-build"]
    assert re.search(advice, fix)


@pytest.mark.parametrize(("sm", "driver", "mismatch"), [(90, 12060, "driver-too-old"), (70, 13000, "no-kernel-image")])
def test_an_unfit_nvcc_is_fatal_only_without_a_framework(gpu, venv, tmp_path, sm, driver, mismatch):
    toolkit = tmp_path / "cuda"
    for name, text in {"bin/nvcc": "", "include/cuda.h": "#define CUDA_VERSION 13000\n"}.items():
        (toolkit / name).parent.mkdir(parents=True)
        (toolkit / name).write_text(text)
    (toolkit / "bin/nvcc").chmod(0o755)
    gpu.set(FAKE_GPU_SM=sm, FAKE_CUDA_VERSION=driver, CUDA_HOME=toolkit)
    assert verdicts_of(env_of()) == {mismatch: "fatal"}
    venv.install_torch("12.6")
    assert verdicts_of(env_of()) == {mismatch: "harmless", "other-toolkit": "harmless"}


def library_with_code(compile_c, folder, names):
    """A library whose fat binary has an empty entry for each name, such as "sm_90a"."""
    entries = b""
    for kind, number, suffix in re.findall(r"(sm|compute)_(\d+)([af]?)", names):
        flags = {"": 0, "a": 1 << 20, "f": 1 << 21}[suffix] | 0x11
        entries += struct.pack("<HHIQ12xI8xQ16x", 2 if kind == "sm" else 1, 0x101, 64, 0, int(number), flags)
    section = ",".join(map(str, struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries))
    source = folder / "kernels.c"
    source.write_text(f'__attribute__((section(".nv_fatbin"))) const unsigned char code[] = {{{section}}};')
    return compile_c(source, "-shared")


@pytest.mark.parametrize(
    ("names", "cuda", "sm", "runs"),
    [
        ("sm_80 sm_86", "13.0", 87, False),
        ("sm_80 sm_86", "13.2", 87, True),
        ("sm_90 sm_90a compute_90a", "13.0", 100, False),
        ("sm_100f", "13.0", 103, True),
    ],
)
def test_code_that_runs_on_few_gpus(gpu, venv, compile_c, tmp_path, monkeypatch, names, cuda, sm, runs):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", os.defpath)
        library = library_with_code(compile_c, tmp_path, names)
    gpu.set(FAKE_GPU_SM=sm, FAKE_CUDA_VERSION=13020)
    venv.install_torch(cuda)
    (venv.site / "torch/lib").mkdir()
    shutil.copy(library, venv.site / "torch/lib/libtorch_cuda.so")
    described = env_of()
    assert described["facts"]["env.torch_architectures"] == names
    assert verdicts_of(described) == ({} if runs else {"no-kernel-image": "fatal"})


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
