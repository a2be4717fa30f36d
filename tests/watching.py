"""Runs a job that will not end by itself, and follows what gpuwhy prints meanwhile."""

import contextlib
import os
import signal
import subprocess
import time

from conftest import GPUWHY, Run

PATIENCE = 60


def wait_until(condition, explain=lambda: ""):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.03)


class Watched:
    def __init__(self, folder, command, stall_after=1, env=None, stdin=subprocess.PIPE, flags=()):
        self.out, self.err, self.recording = folder / "stdout", folder / "stderr", folder / "watched.gpuwhy"
        arguments = [GPUWHY, "run", "-o", self.recording, "--stall-after", stall_after, *flags, "--", *command]
        with self.out.open("w") as out, self.err.open("w") as err:
            self.process = subprocess.Popen(
                list(map(str, arguments)),
                cwd=folder,
                env=os.environ | (env or {}),
                stdin=stdin,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def wait_for(self, text):
        def has_come():
            has_ended = self.process.poll() is not None
            printed = self.out.read_text() + self.err.read_text()
            assert text in printed or not has_ended, printed
            return text in printed

        wait_until(has_come, self.err.read_text)

    def finish(self):
        return Run(self.process.wait(PATIENCE), self.out.read_text(), self.err.read_text(), self.recording)

    def stop(self):
        self.process.terminate()
        return self.finish()


@contextlib.contextmanager
def display():
    """A virtual screen, as the environment that leads to it."""
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield {"DISPLAY": ":" + server.stdout.readline().strip()}
        finally:
            server.terminate()
