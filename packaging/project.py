"""What every kind of package says about gpuwhy."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSION = re.findall(r'GPUWHY_VERSION "(.+)"', (ROOT / "src" / "base" / "version.h").read_text())[0]
SUMMARY = "Says why a GPU job leaks memory, runs out of it, leaves the GPU unused or hangs"
OLDEST_GLIBC = "2.17"
MOST_WHEEL_BYTES = 4_000_000
ARCHITECTURES = {
    "x86_64": {"conda": "linux-64", "debian": "amd64"},
    "aarch64": {"conda": "linux-aarch64", "debian": "arm64"},
}
