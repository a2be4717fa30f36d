"""A worker paces its light work by waits that time out, while its parent's steps wait for it and heartbeats flow."""

import multiprocessing
import sys
import threading
import time

fork = multiprocessing.get_context("fork")
(ours, theirs), stop, beats = fork.Pipe(), fork.Event(), fork.Queue()
pause = {"pipe": theirs.poll, "event": stop.wait}[sys.argv[1]]


def beat():
    while True:
        beats.put(1)
        time.sleep(0.1)


def watch():
    while True:
        beats.get()


def work():
    if "heartbeats" in sys.argv:
        threading.Thread(target=beat, daemon=True).start()
    for step in range(30):
        for _ in range(10 if step == 25 else 1):
            pause(0.3 if step == 25 else 0.04)
        theirs.send(step)


fork.Process(target=work, daemon=True).start()
threading.Thread(target=watch, daemon=True).start()
for _ in range(30):
    ours.recv()
