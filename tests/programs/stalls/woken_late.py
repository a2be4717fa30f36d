"""A worker waits on one kind of channel, while a thread of its parent does light work and then wakes it."""

import multiprocessing
import sys
import threading
import time

fork = multiprocessing.get_context("fork")
barrier, event, semaphore, queue = fork.Barrier(2), fork.Event(), fork.Semaphore(0), fork.Queue()
ours, theirs = fork.Pipe()
wait, wake = {
    "barrier": (barrier.wait, barrier.wait),
    "event": (event.wait, event.set),
    "semaphore": (semaphore.acquire, lambda: semaphore.release()),
    "queue": (queue.get, lambda: queue.put(1)),
    "pipe": (theirs.recv, lambda: ours.send(1)),
}[sys.argv[1]]
ROUNDS = int(sys.argv[2])


def work():
    for _ in range(ROUNDS):
        wait()
        event.clear()


def fetch():
    for _ in range(ROUNDS):
        for page in range(25):
            print("fetched", page, flush=True)
            time.sleep(0.1)
        wake()


worker = fork.Process(target=work)
worker.start()
threading.Thread(target=fetch).start()
worker.join()
