"""A job under gpuwhy that a test talks to while it runs."""

import contextlib
import os
import select
import signal
import subprocess
import time
from pathlib import Path

from conftest import GPUWHY

PATIENCE = 60


def wait_until(condition):
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return result


def state_of(pid):
    """Its state's letter, or None once it has gone."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    return None


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def session_of(leader):
    pids = []
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            pids += [pid] * (os.getsid(pid) == leader)
    return pids


class Output:
    def __init__(self, descriptor):
        self.descriptor, self.text, self.position = descriptor, "", 0

    def read_more(self):
        assert select.select([self.descriptor], [], [], PATIENCE)[0], f"nothing came after {self.text!r}"
        more = os.read(self.descriptor, 65536).decode(errors="replace")
        self.text += more
        return more

    def expect(self, text):
        """Reads on to the end of the next line with this text, and gives what follows the text in it."""
        while (start := self.text.find(text, self.position)) < 0 or (end := self.text.find("\n", start)) < 0:
            assert self.read_more(), f"{text!r} is not in {self.text!r}"
        self.position = end
        return self.text[start + len(text) : end].strip()

    def rest(self):
        while self.read_more():
            pass
        return self.text


@contextlib.contextmanager
def watched(recording, *command, flags=(), **options):
    """Gives gpuwhy's Popen, in a session of its own, with `out` and `err`. Whatever is left of it is killed."""
    arguments = [GPUWHY, "run", "-o", recording, *map(str, flags), "--", *command]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(arguments, bufsize=0, start_new_session=True, **pipes, **options) as process:
        process.out, process.err = Output(process.stdout.fileno()), Output(process.stderr.fileno())
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
