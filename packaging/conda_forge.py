"""conda_forge.py PREFIX PACKAGE...: makes an environment of conda-forge's packages, with or without conda."""

import asyncio
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

# The conda project's own installer as a Python library, for machines that have only pip.
RATTLER = "py-rattler>=0.28,<0.31"


def find_client():
    return next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)


def create_with_client(client, prefix, packages, platform, glibc):
    overrides = {"CONDA_SUBDIR": platform, "CONDA_OVERRIDE_GLIBC": glibc}
    options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix", prefix]
    environment = {**os.environ, **{name: value for name, value in overrides.items() if value}}
    subprocess.run([client, "create", *options, *packages], env=environment, check=True)


def create_with_rattler(prefix, packages, platform, glibc):
    if not importlib.util.find_spec("rattler"):
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", RATTLER], check=True)
        importlib.invalidate_caches()
    import rattler

    target = rattler.Platform(platform) if platform else rattler.Platform.current()
    machine = rattler.VirtualPackage.detect(
        rattler.VirtualPackageOverrides(libc=glibc and rattler.Override.string(glibc))
    )

    async def solve_and_install():
        records = await rattler.solve(["conda-forge"], packages, platforms=[target, "noarch"], virtual_packages=machine)
        await rattler.install(records, target_prefix=prefix, platform=target, show_progress=False)

    asyncio.run(solve_and_install())


def installed_packages(prefix):
    return [json.loads(path.read_text()) for path in sorted((prefix / "conda-meta").glob("*.json"))]


def keep_licences(prefix):
    """They are only in the package cache, which may be emptied."""
    for package in installed_packages(prefix):
        licences = Path(package["extracted_package_dir"]) / "info" / "licenses"
        if licences.is_dir():
            shutil.copytree(licences, prefix / "licenses" / package["name"])


def create(prefix, packages, platform=None, glibc=None):
    prefix = Path(prefix).resolve()
    if prefix.exists():
        raise SystemExit(f"{prefix} is in the way: remove it to install it afresh")
    print(f"installing {' '.join(packages)} in {prefix}", file=sys.stderr)
    try:
        if client := find_client():
            create_with_client(client, prefix, packages, platform, glibc)
        else:
            create_with_rattler(prefix, packages, platform, glibc)
        keep_licences(prefix)
    except BaseException:
        shutil.rmtree(prefix, ignore_errors=True)  # half an environment would pass for a whole one
        raise


if __name__ == "__main__":
    create(sys.argv[1], sys.argv[2:])
