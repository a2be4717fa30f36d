"""The whole run is start-up: every module keeps a little."""

import importlib
import sys
from pathlib import Path

from steps import steps

sys.path.insert(0, ".")
for step in steps():
    Path(f"part{step}.py").write_text(f"TABLE = bytes([{step}]) * 600_000\n")
    importlib.invalidate_caches()
    importlib.import_module(f"part{step}")
