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

with tempfile.TemporaryDirectory() as folder:
    compiler = ["cc", "-O2", "-shared", "-fPIC"]
    subprocess.run([*compiler, HERE / "hooks/stubs.c", "-o", f"{folder}/libcuda.so.1"], check=True)
    os.symlink("libcuda.so.1", f"{folder}/libc10.so")
    linking = [f"-L{folder}", "-l:libcuda.so.1", f"-Wl,-rpath,{folder}", "-o", f"{folder}/loops.so"]
    subprocess.run([*compiler, HERE / "hooks/loops.c", *linking], check=True)
    bare = [sys.executable, "-c", PROGRAM, f"{folder}/loops.so", *CALLS]
    watched = [GPUWHY, "run", "-q", "-o", f"{folder}/run.gpuwhy", "--", *bare]
    environment = os.environ | {"LD_LIBRARY_PATH": folder}
    times = [subprocess.check_output(command, env=environment).split() for command in (bare, watched)]
    for call, without, under in zip(CALLS.values(), *times):
        print(f"{call}: {(float(under) - float(without)) * 1e9:.0f} ns added")
