"""Runs every benchmark that this machine can. docs/performance.md gives the method and the current figures."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The browser's driver is among the tests' tools; all else measures the user's own Python and its frameworks.
TOOLS_PYTHON = HERE.parent / ".deps/venv/bin/python"
failed = False
for name in ("gpu_cost", "hook_cost", "host_cost", "supervisor_cost", "top_cost", "heap_cost", "recordings", "reports"):
    print(f"== {name}", flush=True)
    python = TOOLS_PYTHON if name == "reports" and TOOLS_PYTHON.exists() else sys.executable
    failed |= subprocess.run([python, HERE / f"{name}.py"]).returncode != 0
sys.exit(failed)
