"""The ways in which preloaded tools have broken programs. Each program must do the same bare and under gpuwhy."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from ctypes.util import find_library
from pathlib import Path

import pytest
from conftest import GPUWHY, PROGRAMS, ROOT, needed_python
from recorded import Recorded

pytest_plugins = ["fake.fixtures"]

HAZARDS = PROGRAMS / "hazards"
FILES = ["early.c", "loader.c", "locks.c", "state.cc", "processes.c", "ending.c", "output.c", "cuda.c"]
SCENARIOS = [
    (file, name) for file in FILES for name in re.findall(r"^SCENARIO\((\w+)\)", (HAZARDS / file).read_text(), re.M)
]
FATAL = {"aborts": -6, "segmentation_fault": -11, "stack_overflow": -11, "killed": -9}
EXITS = {"immediate_exit": 200, "exit_while_threads_are_in_hooks": 4, "own_crash_handler_runs": 5}


@pytest.fixture(scope="module")
def build(fake_libraries, tmp_path_factory):
    """Compiles each program once, into a folder that has libplugin.so."""
    folder = tmp_path_factory.mktemp("hazards")

    def once(file, *flags, name=None, compiler=None):
        program = folder / (name or Path(file).stem)
        compiler = compiler or ("c++" if file.endswith(".cc") else "cc")
        driver = [f"-L{fake_libraries}", "-Wl,--as-needed", "-l:libcuda.so.1", "-ldl", "-pthread", "-rdynamic"]
        flags = [*flags, *driver * (file not in ("plain.c", "narrow.c"))]
        if not program.exists():
            subprocess.run(
                [compiler, "-g", "-D_GNU_SOURCE", f"-I{ROOT}/tests/fake", HAZARDS / file, "-o", program, *flags],
                check=True,
            )
        return program

    (folder / "hidden").mkdir()
    once("plugin.c", "-shared", "-fPIC", name="hidden/libbeside.so")
    once("plugin.c", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN/hidden,--enable-new-dtags", name="libplugin.so")
    once.folder = folder
    return once


@pytest.fixture
def same(gpu, build, tmp_path):
    """Runs a command bare and under gpuwhy, and gives the bare run once both are found to agree."""

    def compare(*command, env=None, prepare=lambda: None, gpuwhy=GPUWHY, **options):
        def before_exec():
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            prepare()

        options |= {
            "capture_output": True,
            "text": True,
            "timeout": 100,
            "preexec_fn": before_exec,
            "cwd": build.folder,
        }
        bare = subprocess.run(command, env=os.environ | (env or {}), **options)
        watched = subprocess.run(
            [gpuwhy, "run", "-q", "-o", tmp_path / "run.gpuwhy", "--", *command],
            env=os.environ | (env or {}),
            **options,
        )
        assert (watched.returncode, watched.stdout) == (bare.returncode, bare.stdout), watched.stderr
        # A verdict comes only for a crash, after all that the job wrote.
        assert watched.stderr == bare.stderr or (bare.returncode < 0 and watched.stderr.startswith(bare.stderr))
        return bare

    compare.recorded = Recorded(tmp_path / "run.gpuwhy")
    return compare


def is_hooked(recorded, name):
    return any(row["hooked"] for row in recorded.rows("SELECT hooked FROM process WHERE command LIKE ?", f"%{name}%"))


@pytest.mark.parametrize("file, scenario", SCENARIOS, ids=[name for _, name in SCENARIOS])
def test_scenario(same, build, file, scenario):
    bare = same(build(file), scenario)
    assert bare.stdout.startswith("began\n")
    assert bare.returncode == (FATAL | EXITS).get(scenario, 0), bare.stderr


def test_an_address_is_not_reused_before_its_free_is_noted(same, build):
    same(build("locks.c"), "more_threads_than_cores")
    assert {kind for kind, _ in same.recorded.live("hazard.h")} == {"context"}
    assert same.recorded.last("gpu.launches") == 48 * 60


def test_the_jobs_own_malloc(same, build):
    assert same(build("locks.c", "-DOWN_MALLOC", name="own_malloc"), "more_threads_than_cores").returncode == 0


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal"])
@pytest.mark.parametrize(
    "file, scenario",
    [
        ("locks.c", "more_threads_than_cores"),
        ("processes.c", "fork_while_threads_are_in_hooks"),
        ("state.cc", "exception_passes_through_new"),
    ],
)
def test_a_preloaded_allocator(same, build, allocator, file, scenario):
    library = find_library(allocator) or pytest.skip(f"needs {allocator}")
    quiet = {"TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD": str(2**63 - 1)}
    assert same(build(file), scenario, env={"LD_PRELOAD": library, **quiet}).returncode == 0


def test_the_users_own_preload_still_gets_its_calls(same, build):
    interposer = build("interposer.c", "-shared", "-fPIC", name="libinterposer.so")
    bare = same(build("processes.c"), "child", env={"LD_PRELOAD": str(interposer)})
    assert "interposed on 4096 bytes" in bare.stdout and "interposed on malloc" in bare.stdout
    assert same.recorded.last("gpu.launches") == 1


def test_a_library_with_the_drivers_names_keeps_them(same, build):
    library = build("own_driver_names.c", "-shared", "-fPIC", "-Wl,-z,now", name="libown.so")
    assert (
        same(sys.executable, "-c", f"import ctypes; print(ctypes.CDLL('{library}').start_driver())").stdout == "1234\n"
    )


def test_a_probe_for_cuda_finds_nothing(same, build):
    assert set(same(build("plain.c", "-DPROBES", "-ldl", name="probe")).stdout.split()) == {"(nil)", "began"}


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitized_program(same, build, sanitizer):
    # ThreadSanitizer cannot cope with the address randomisation of recent kernels.
    bare = same("setarch", "-R", build("plain.c", f"-fsanitize={sanitizer}", name=sanitizer))
    if bare.returncode != 3:
        pytest.skip(f"it does not run here: {bare.stderr}")
    assert is_hooked(same.recorded, sanitizer)


def says_unhooked(recorded):
    return any(key.startswith("not_checked.call sites") for key in recorded.facts())


def test_a_static_program(same, build):
    assert same(build("plain.c", "-static", name="static")).returncode == 3
    assert says_unhooked(same.recorded)


def test_a_setuid_program(same, build):
    program = build("plain.c", name="setuid")
    if os.geteuid() != 0 or os.statvfs(program).f_flag & os.ST_NOSUID:
        pytest.skip("needs root, and a filesystem that honours the bit")
    os.chown(program, 65534, -1)
    program.chmod(0o4755)
    assert same(program).returncode == 3


def test_a_32_bit_program(same, build):
    try:
        program = build("narrow.c", "-m32", "-nostdlib", "-fpie", "-pie")
        subprocess.run(program, capture_output=True)
    except (subprocess.CalledProcessError, OSError):
        pytest.skip("needs x86's 32-bit loader, and a kernel that runs such programs")
    assert same(program).returncode == 3
    assert says_unhooked(same.recorded)


@pytest.mark.parametrize("parent", [[], ["sh", "-c", '"$0"; exit $?']], ids=["job", "child"])
def test_a_musl_program(same, build, parent):
    compiler = shutil.which("musl-gcc") or pytest.skip("needs musl-tools")
    assert same(*parent, build("plain.c", name="musl", compiler=compiler)).returncode == 3


@pytest.mark.parametrize("name", ["a b", "a:b", "$ORIGIN"])
def test_an_awkward_install_path(same, build, tmp_path, name):
    library = next(Path(GPUWHY).resolve().parent.glob("libgpuwhy.so"), None) or pytest.skip("gpuwhy is installed")
    (tmp_path / name).mkdir()
    shutil.copy(library, tmp_path / name)
    same(build("processes.c"), "vfork_spawn_and_system", gpuwhy=shutil.copy(GPUWHY, tmp_path / name))
    assert same.recorded.last("gpu.launches") == 3


def test_a_child_with_its_own_library_path(same, build):
    assert same("env", "LD_LIBRARY_PATH=/nothing", build("plain.c")).returncode == 3
    assert is_hooked(same.recorded, "plain")


def test_python_does_not_warn_of_threads_at_fork(same):
    bare = same(needed_python("3.12"), "-W", "error", "-c", "import os; os.fork() or os._exit(0); print(os.wait()[1])")
    assert (bare.stdout, bare.stderr) == ("0\n", "")


def test_python_writes_unreadable_memory_to_dev_null(same):
    write = "ctypes.CDLL(None).write(os.open(os.devnull, os.O_WRONLY), ctypes.c_void_p(address), 100)"
    assert (
        same(sys.executable, "-c", f"import ctypes, os\nfor address in 0, 8192: print({write})").stdout == "100\n" * 2
    )


def test_masks_dispositions_and_descriptors_are_inherited(same, build):
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
        for number in signal.SIGHUP, signal.SIGCHLD, signal.SIGPIPE, signal.SIGUSR1:
            signal.signal(number, signal.SIG_IGN)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 77)
        os.close(0)

    shown = same(build("processes.c"), "child", prepare=prepare, close_fds=False).stdout
    assert "signal 15 is blocked" in shown and "signal 17 is ignored" in shown
    assert "descriptor 77 " in shown and "descriptor 0 " not in shown


def test_the_environment_gains_three_variables(run):
    watched, bare = run("env", "-0").stdout, subprocess.check_output(["env", "-0"], text=True)
    changed = {entry.split("=")[0] for entry in set(watched.split("\0")) ^ set(bare.split("\0"))}
    assert changed - {"LINES", "COLUMNS"} == {"ASAN_OPTIONS", "GPUWHY_SESSION", "LD_PRELOAD"}


@pytest.mark.parametrize("limit, value", [("AS", 2**30), ("NOFILE", 32), ("FSIZE", 2**24), ("STACK", 2**20)])
def test_a_tight_limit(same, build, limit, value):
    def prepare():
        resource.setrlimit(getattr(resource, f"RLIMIT_{limit}"), (value, value))

    assert same(build("processes.c"), "vfork_spawn_and_system", prepare=prepare).returncode == 0


def test_a_seccomp_filter_that_allows_only_malloc(same, build):
    assert same(build("sandbox.c")).stdout == "done\n"


@pytest.mark.usefixtures("gpu")
def test_no_transfer_is_cut_short(run, build):
    # Its GPU is idle, which may rightly be said on standard error.
    program = build("transfers.c")
    assert run(program).stdout == subprocess.check_output([program], text=True) == "0 cut short\n"


def test_a_sanitized_program_with_its_own_defaults(same, build):
    assert same(build("own_options.c", "-fsanitize=address", name="own_options_asan")).returncode == 0


@pytest.mark.skipif(not find_library("c_malloc_debug"), reason="this C library checks without a preloaded part")
def test_the_c_librarys_heap_checks_still_work(same, build):
    checks = {"LD_PRELOAD": find_library("c_malloc_debug"), "MALLOC_CHECK_": "3"}
    assert same(build("own_options.c"), "overrun", env=checks).returncode == -signal.SIGABRT


@pytest.mark.parametrize(
    ("limit", "value"), [("AS", 1000 << 20), ("AS", 200 << 20), ("NOFILE", 24), ("DATA", 64 << 20), ("FSIZE", 64 << 20)]
)
def test_a_low_limit_does_not_cost_the_status(same, limit, value):
    def lower():
        resource.setrlimit(getattr(resource, f"RLIMIT_{limit}"), (value, value))

    assert same("sh", "-c", "for i in $(seq 100); do sleep 1 & done; wait; exit 3", prepare=lower).returncode == 3
    assert same.recorded.facts()["run.finished"]
