"""conda_forge.py PREFIX PACKAGE...: makes an environment of conda-forge's packages, with or without conda."""

import asyncio
import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

# The conda project's own installer as a Python library, for machines that have only pip.
RATTLER = "py-rattler>=0.28,<0.29"


def find_client():
    return next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)


def create_with_rattler(prefix, packages):
    if not importlib.util.find_spec("rattler"):
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", RATTLER], check=True)
        importlib.invalidate_caches()
    import rattler

    async def solve_and_install():
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, target_prefix=prefix, show_progress=False)

    asyncio.run(solve_and_install())


def create(prefix, packages):
    prefix = Path(prefix).resolve()
    if prefix.exists():
        raise SystemExit(f"{prefix} is in the way: remove it to install it afresh")
    print(f"installing {' '.join(packages)} in {prefix}", file=sys.stderr)
    try:
        if client := find_client():
            options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix", prefix]
            subprocess.run([client, "create", *options, *packages], check=True)
        else:
            create_with_rattler(prefix, packages)
    except BaseException:
        shutil.rmtree(prefix, ignore_errors=True)  # half an environment would pass for a whole one
        raise


if __name__ == "__main__":
    create(sys.argv[1], sys.argv[2:])
