"""A worker paces its light work by waits that time out, while its parent's steps wait for it and heartbeats flow."""

import multiprocessing
import sys
import threading

from queued_heartbeats import watch_heartbeats

fork = multiprocessing.get_context("fork")
(ours, theirs), stop, beat = fork.Pipe(), fork.Event(), watch_heartbeats()
pause = {"pipe": theirs.poll, "event": stop.wait}[sys.argv[1]]


def work():
    if "heartbeats" in sys.argv:
        threading.Thread(target=beat, daemon=True).start()
    for step in range(30):
        for _ in range(10 if step == 25 else 1):
            pause(0.3 if step == 25 else 0.04)
        theirs.send(step)


fork.Process(target=work, daemon=True).start()
for _ in range(30):
    ours.recv()
