"""Installs a Jupyter kernel that runs this Python under gpuwhy. In a notebook, %gpuwhy prints the verdict so far."""

import argparse
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

THIS_FILE = str(Path(__file__).resolve())
CELL_FILE = re.compile(r"/\S*ipykernel_\d+/\d+\.py")


def find_gpuwhy():
    beside_python, beside_this_file = Path(sys.executable).parent, Path(THIS_FILE).parents[2] / "bin"
    found = shutil.which(
        "gpuwhy", path=os.pathsep.join([str(beside_python), str(beside_this_file), *os.get_exec_path()])
    )
    if not found:
        raise SystemExit("gpuwhy is not on PATH: name it with --gpuwhy")
    return found


def install(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", default="gpuwhy", help="the kernel's name; give each environment its own")
    parser.add_argument("--prefix", help="install under PREFIX/share/jupyter, not for this user")
    parser.add_argument("--gpuwhy", help="the program, if it is not beside this Python or on PATH")
    options = parser.parse_args(arguments)
    try:
        import ipykernel  # noqa: F401
        from jupyter_client.kernelspec import KernelSpecManager
    except ImportError as error:
        raise SystemExit(f"{error}: run `{sys.executable} -m pip install ipykernel` first") from None

    spec = {
        "argv": [
            sys.executable,
            THIS_FILE,
            "launch",
            os.path.abspath(options.gpuwhy or find_gpuwhy()),
            "{connection_file}",
        ],
        "display_name": f"Python ({options.name})",
        "language": "python",
        "interrupt_mode": "message",  # a signal to the process group would reach gpuwhy too
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        (Path(folder) / "kernel.json").write_text(json.dumps(spec, indent=2))
        where = KernelSpecManager().install_kernel_spec(
            folder, options.name, user=not options.prefix, prefix=options.prefix
        )
    print(f'installed the kernel "{spec["display_name"]}" in {where}')


def launch(gpuwhy, connection_file, *kernel_arguments):
    """Each start gets a new recording, so that a restart keeps that of the kernel that died."""
    folder = os.getcwd() if os.access(".", os.W_OK) else tempfile.gettempdir()
    recording = f"{folder}/kernel-{time.strftime('%Y%m%d-%H%M%S')}-{socket.gethostname()}-{os.getpid()}.gpuwhy"
    # The kernel is the stock one, so that no frame of this file is on its stack to be taken for the user's.
    startup = f"__import__('runpy').run_path({THIS_FILE!r})['add_magic']({gpuwhy!r}, {recording!r})"
    kernel = [sys.executable, "-m", "ipykernel_launcher", "-f", connection_file, f"--IPKernelApp.code_to_run={startup}"]
    os.execv(gpuwhy, [gpuwhy, "run", "-o", recording.replace("%", "%%"), "--", *kernel, *kernel_arguments])


def add_magic(gpuwhy, recording):
    from IPython import get_ipython

    shell = get_ipython()

    def cell_name(match):
        label = shell.compile.format_code_name(match[0])
        return " ".join(label) if label else match[0]

    def print_verdict(line):
        """Prints gpuwhy's verdict on this kernel so far. Takes the options of `gpuwhy report`."""
        command = [gpuwhy, "report", *shlex.split(line), recording]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        print(CELL_FILE.sub(cell_name, done.stdout), end="")
        print(done.stderr, end="", file=sys.stderr)

    shell.register_magic_function(print_verdict, magic_name="gpuwhy")


if __name__ == "__main__":
    if sys.argv[1:2] == ["launch"]:
        launch(*sys.argv[2:])
    else:
        install(sys.argv[1:])
