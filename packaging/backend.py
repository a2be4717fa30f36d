"""The build backend (PEP 517) behind `pip install` from source.

It uses the machine's compiler and libraries where it has them all. Otherwise it fetches them from conda-forge, which
needs no root.
"""

import platform
import subprocess
import tempfile
from pathlib import Path

import conda_forge
import formats
import stage
from project import ROOT, VERSION
from toolchain import Toolchain


def get_requires_for_build_wheel(config_settings=None):
    return [] if stage.can_build_natively() or conda_forge.find_client() else [conda_forge.RATTLER]


def prepare_metadata_for_build_wheel(metadata_directory, config_settings=None):
    folder = Path(metadata_directory) / f"gpuwhy-{VERSION}.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text(formats.python_metadata())
    return folder.name


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    architecture, folder = platform.machine(), Path(wheel_directory)
    with tempfile.TemporaryDirectory() as build:
        if stage.can_build_natively():
            return formats.write_wheel(stage.stage_native(Path(build)), folder, [f"linux_{architecture}"]).name
        tree = stage.stage_portable(Toolchain(architecture), Path(build))
        return formats.write_portable_wheel(tree, folder, architecture).name


def build_sdist(sdist_directory, config_settings=None):
    name = f"gpuwhy-{VERSION}"
    archive = Path(sdist_directory).resolve() / f"{name}.tar.gz"
    metadata = f"--add-virtual-file={name}/PKG-INFO:{formats.python_metadata()}"
    subprocess.run(["git", "archive", f"--prefix={name}/", metadata, "-o", archive, "HEAD"], cwd=ROOT, check=True)
    return archive.name
