"""Heartbeats that pass through a queue, so that a thread of the parent is answered all the time."""

import multiprocessing
import threading
import time


def watch_heartbeats():
    """Gives the function that a forked child is to run in a thread."""
    beats = multiprocessing.get_context("fork").Queue()

    def beat():
        while True:
            beats.put(1)
            time.sleep(0.1)

    def watch():
        while True:
            print("alive", beats.get(), flush=True)

    threading.Thread(target=watch, daemon=True).start()
    return beat
