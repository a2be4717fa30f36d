"""Allocates on the fake GPU and then waits, in two threads, under frames of every kind. Each prints its true stack."""

import json
import sys
import threading
import traceback

import fake_cuda

held = threading.Lock()


def tell(then):
    frames = [[frame.filename, frame.lineno, frame.name] for frame in reversed(traceback.extract_stack()[:-1])]
    sys.stdout.write(json.dumps(frames) + "\n")
    sys.stdout.flush()
    return then


class Größe:
    def __init__(self, then):
        self.result = tell(then)(
            True,
        )


def 生成(then):
    yield Größe(then)


def work(then):
    def closure():
        return [item for item in 生成(then)]  # noqa: C416

    # Far from its first line, so that the line table needs long entries.
    scope = {"closure": closure}
    exec(compile("def far():\n" + "    x = 1\n" * 40 + "\n" * 700 + "    closure()", "<generated>", "exec"), scope)
    scope["far"]()


def both_threads(then):
    thread = threading.Thread(target=work, args=[then], daemon=True)
    thread.start()
    work(then)
    thread.join()


def allocate(_):
    fake_cuda.start()
    fake_cuda.allocate(1 << 20)


both_threads(allocate)
held.acquire()
both_threads(held.acquire)
