"""Runs every benchmark that this machine can. docs/performance.md gives the method and the current figures."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
failed = False
for name in ("gpu_cost", "hook_cost", "host_cost", "supervisor_cost", "recordings", "reports"):
    print(f"== {name}", flush=True)
    failed |= subprocess.run([sys.executable, HERE / f"{name}.py"]).returncode != 0
sys.exit(failed)
