"""The hooks' own cost per call, against a driver that does nothing and under 20 Python frames. Needs no GPU."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
GPUWHY = os.environ.get("GPUWHY", str(HERE.parent / "build" / "gpuwhy"))
CALLS = {"launch": "a launch", "synchronize": "a wait", "tensor": "a tensor, made and freed", "event": "an event"}
PROGRAM = """
import ctypes, sys, timeit
loops = ctypes.CDLL(sys.argv[1])
def deep(name, depth=17):
    return deep(name, depth - 1) if depth else getattr(loops, name)(2000)
for name in sys.argv[2:]:
    print(min(timeit.repeat(lambda: deep(name), number=1, repeat=50)) / 2000)
"""
KEEPS = """
import ctypes, sys, time
def resident():
    return next(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if line.startswith("VmHWM"))
loops = ctypes.CDLL(sys.argv[1])
start, before = time.process_time(), resident()
loops.keep_tensors(int(sys.argv[2]))
print(time.process_time() - start, resident() - before)
"""


def build(folder):
    compiler = ["cc", "-O2", "-shared", "-fPIC"]
    subprocess.run([*compiler, HERE / "hooks/stubs.c", "-o", f"{folder}/libcuda.so.1"], check=True)
    os.symlink("libcuda.so.1", f"{folder}/libc10.so")
    linking = [f"-L{folder}", "-l:libcuda.so.1", f"-Wl,-rpath,{folder}", "-o", f"{folder}/loops.so"]
    subprocess.run([*compiler, HERE / "hooks/loops.c", *linking], check=True)


def added(folder, program, *arguments):
    """Each figure that the program prints, under gpuwhy less bare."""
    bare = [sys.executable, "-c", program, f"{folder}/loops.so", *arguments]
    watched = [GPUWHY, "run", "-q", "--force", "-o", f"{folder}/run.gpuwhy", "--", *bare]
    environment = os.environ | {"LD_LIBRARY_PATH": folder}
    outputs = [subprocess.check_output(command, env=environment).split() for command in (bare, watched)]
    return [float(under) - float(without) for without, under in zip(*outputs)]


with tempfile.TemporaryDirectory() as folder:
    build(folder)
    for call, seconds in zip(CALLS.values(), added(folder, PROGRAM, *CALLS)):
        print(f"{call}: {seconds * 1e9:.0f} ns added")
    for count in 10_000, 100_000, 1_000_000:
        seconds, size = min(added(folder, KEEPS, str(count)) for _ in range(9))
        print(f"{count:,} live tensors: {seconds * 1e3:.1f} ms of CPU and {size / 1e6:.1f} MB added (best of 9)")
