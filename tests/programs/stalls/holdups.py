"""Each function hangs because of another thread, task or process, mostly while something else ticks on.

The first argument chooses one. Its name marks the line that waits, and the line of the holdup.
"""

import asyncio
import concurrent.futures
import gc
import multiprocessing
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time

from queued_heartbeats import watch_heartbeats

fork = multiprocessing.get_context("fork")


def start(function, *arguments, name=None):
    thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def heartbeat():
    for beat in range(10**6):
        print("alive", beat, flush=True)
        time.sleep(0.1)


def dead_thread():
    batches = queue.Queue()

    def produce():
        batches.put({}["label"])  # the holdup of dead_thread.

    start(heartbeat)
    start(produce)
    batches.get()  # dead_thread


def dead_future():
    batches = queue.Queue()

    def produce():
        batches.put({}["label"])  # the holdup of dead_future.

    future = concurrent.futures.ThreadPoolExecutor().submit(produce)
    batches.get()  # dead_future
    future.result()


def dead_task():
    async def produce(batches):
        await batches.put({}["label"])  # the holdup of dead_task.

    async def main():
        batches = asyncio.Queue()
        producer = asyncio.ensure_future(produce(batches))
        await batches.get()  # dead_task
        await producer

    asyncio.run(main())


def dead_worker():
    def produce(batches):
        batches.put({}["label"])  # the holdup of dead_worker.

    batches = fork.Queue()
    fork.Process(target=produce, args=[batches]).start()
    start(heartbeat)
    batches.get()  # dead_worker


def gathered_task():
    async def fetch(ready):
        await ready.wait()  # gathered_task

    async def main():
        await asyncio.gather(asyncio.sleep(0), fetch(asyncio.Event()))

    asyncio.run(main())


def lock_from_parent():
    lock, held = threading.Lock(), threading.Event()

    def refresh():
        with lock:
            held.set()
            time.sleep(0.3)

    def work():
        with lock:  # the holdup of lock_from_parent.
            pass

    start(refresh)
    held.wait()
    worker = fork.Process(target=work)
    worker.start()
    start(heartbeat)
    worker.join()  # lock_from_parent


def handlers():
    lock, held = threading.Lock(), threading.Event()
    listener = socket.create_server(("127.0.0.1", 0))

    def reload():
        with lock:
            held.set()
            open("weights")  # the holdup of handlers.

    def handle():
        with lock:  # handlers
            pass

    def check_health():
        while True:
            socket.create_connection(listener.getsockname()).recv(2)
            time.sleep(0.1)

    os.mkfifo("weights")
    start(reload)
    held.wait()
    for _ in range(3):
        start(handle)
    start(check_health)
    while True:
        listener.accept()[0].sendall(b"ok")


def steps_stop():
    batches = queue.Queue()

    def produce():
        for batch in range(40):
            batches.put(batch)
            time.sleep(0.03)
        open("shard")  # steps_stop

    os.mkfifo("shard")
    start(produce)
    start(heartbeat)
    for _ in range(1000):
        batches.get()


def busy_loop():
    for step in range(1000):
        done = time.monotonic() + 0.03 if step < 30 else float("inf")
        while time.monotonic() < done:  # busy_loop
            step += 1  # busy_loop


def everything():
    """For `gpuwhy stacks`. The second argument names the threads that wait for the lock."""
    lock, again, held = threading.Lock(), threading.RLock(), threading.Event()

    def hold():
        with lock, again:
            held.set()
            time.sleep(3600)  # holds

    def take():
        with lock:  # takes
            pass

    def take_again():
        again.acquire()  # takes again

    async def fetch(ready):
        await ready.wait()  # fetches

    async def forgotten():
        await asyncio.Event().wait()  # is forgotten

    async def fail():
        raise ValueError("no such shard")  # fails

    async def main():
        failed = asyncio.ensure_future(fail())
        asyncio.ensure_future(forgotten())
        asyncio.get_running_loop().call_later(0.1, lambda: print("ready", flush=True))
        await asyncio.gather(*[fetch(asyncio.Event()) for _ in range(2)])  # gathers
        await failed

    gc.disable()  # It would take the forgotten task.
    start(hold, name="holder")
    held.wait()
    for _ in range(3):
        start(take, name=sys.argv[2])
    start(take_again)
    asyncio.run(main())


def serve_metrics():
    start(socket.create_server(("127.0.0.1", 0)).accept)


def exhausted_pool():
    pool = concurrent.futures.ThreadPoolExecutor(1)

    def outer():
        pool.submit(abs, 1).result()  # the holdup of exhausted_pool.

    serve_metrics()
    start(heartbeat)
    pool.submit(outer).result()  # exhausted_pool


def pool_of_waiters():
    pool = concurrent.futures.ThreadPoolExecutor(1)

    def outer():
        pool.submit(abs, 1).result()  # the holdup of pool_of_waiters.

    start(heartbeat)
    list(concurrent.futures.as_completed([pool.submit(outer)]))  # pool_of_waiters


def short_shard():
    def work(barrier, steps):
        start(heartbeat)
        for _ in range(steps):
            time.sleep(0.1)
            barrier.wait()  # the holdup of short_shard.

    barrier = fork.Barrier(2)
    workers = [fork.Process(target=work, args=(barrier, steps), daemon=True) for steps in (3, 4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()  # short_shard


def unanswered():
    beat, (ours, theirs) = watch_heartbeats(), fork.Pipe()

    def work():
        start(beat)
        while True:
            time.sleep(0.04)
            theirs.send(1)
            theirs.recv()  # the holdup of unanswered.

    fork.Process(target=work, daemon=True).start()
    for step in range(99):
        ours.recv()  # unanswered
        if step < 30:
            ours.send(1)


def silent_socket():
    beat, (ours, theirs) = watch_heartbeats(), socket.socketpair()

    def work():
        start(beat)
        for _ in range(30):
            time.sleep(0.04)
            theirs.send(b"!")
        theirs.recv(1)

    fork.Process(target=work, daemon=True).start()
    for _ in range(99):
        ours.recv(1)  # silent_socket


def polls_after_light_steps():
    start(heartbeat)
    for step in range(99):
        time.sleep(0.04)
        while step == 30 and not os.path.exists("done"):
            time.sleep(0.1)  # polls_after_light_steps


def ignores_the_order_to_stop():
    signal.signal(signal.SIGTERM, lambda *_: None)
    dead_thread()


def full_pipe():
    def monitor():
        while True:
            subprocess.run("true")
            time.sleep(0.1)

    def talk():
        os.write(writer, bytes(1 << 20))  # the holdup of full_pipe.

    _reader, writer = os.pipe()
    child = fork.Process(target=talk, daemon=True)
    child.start()
    os.close(writer)
    start(monitor)
    child.join()  # full_pipe


def leaked_permit():
    async def call(permits):
        await permits.acquire()  # leaked_permit

    async def report():
        while True:
            print("0 done", flush=True)
            await asyncio.sleep(0.1)

    async def main():
        permits, _reporter = asyncio.Semaphore(1), asyncio.create_task(report())
        await asyncio.gather(call(permits), call(permits))

    asyncio.run(main())


def waits_with_a_bar():
    while not os.path.exists("done"):
        print(time.time(), flush=True)
        time.sleep(0.1)  # waits_with_a_bar


globals()[sys.argv[1]]()
