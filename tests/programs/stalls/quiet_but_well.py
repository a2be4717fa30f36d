"""Each function looks stalled for a few seconds and is not. The first argument chooses one."""

import asyncio
import concurrent.futures
import ctypes
import http.server
import multiprocessing
import os
import queue
import sched
import signal
import socket
import subprocess
import sys
import threading
import time

SECONDS = 2.6


def steps(pause=0.2):
    for step in range(int(SECONDS / pause)):
        time.sleep(pause)
        yield step


def end_soon():
    threading.Timer(SECONDS, os._exit, [0]).start()


def computes():
    start = time.monotonic()
    while time.monotonic() - start < SECONDS:
        sum(range(300_000))
        time.sleep(0.02)


def works_lightly():
    total = 0
    for step in range(int(SECONDS / 0.1)):
        total += step
        time.sleep(0.1)


def works_until_told():
    end_soon()
    turns = 0
    while not os.path.exists("enough"):
        turns += 1
        start = time.thread_time()
        while time.thread_time() - start < 0.002:
            pass
        time.sleep(0.2)


def sends_until_told():
    end_soon()
    sender, receiver = socket.socketpair()
    while not os.path.exists("enough"):
        sender.send(str(time.time()).encode())
        time.sleep(0.1)


def paces_itself_by_an_event():
    stop = threading.Event()
    for _ in range(int(SECONDS / 0.1)):
        os.getloadavg()
        stop.wait(0.1)


def works_between_long_sleeps():
    end_soon()
    while True:
        os.getloadavg()
        time.sleep(600)


def is_paced_by_a_scheduler():
    scheduler = sched.scheduler()
    for turn in range(int(SECONDS / 0.1)):
        scheduler.enter(turn * 0.1, 0, os.getloadavg)
    scheduler.run()


def is_paced_by_a_timerfd():
    libc = ctypes.CDLL(None)
    timer = libc.timerfd_create(time.CLOCK_MONOTONIC, 0)
    libc.timerfd_settime(timer, 0, (ctypes.c_long * 4)(0, 10**8, 0, 10**8), None)
    for _ in range(int(SECONDS / 0.1)):
        os.read(timer, 8)


def is_paced_by_timers(pause=0.1):
    done = threading.Event()

    def tick(left):
        if left > 0:
            threading.Timer(pause, tick, [left - pause]).start()
        else:
            done.set()

    tick(SECONDS)
    done.wait()


def is_paced_by_slow_timers():
    is_paced_by_timers(SECONDS)


def is_paced_by_signals():
    signal.signal(signal.SIGALRM, lambda *_: os.getloadavg())
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    for _ in range(int(SECONDS / 0.1)):
        signal.pause()
    signal.setitimer(signal.ITIMER_REAL, 0)


def is_paced_by_asyncio():
    async def tick():
        for _ in range(int(SECONDS / 0.1)):
            await asyncio.sleep(0.1)

    asyncio.run(tick())


def is_paced_by_a_shell():
    os.execlp("sh", "sh", "-c", "i=0; while [ $i -lt 9 ]; do i=$((i + 1)); sleep 0.3; done")


def keeps_alive_beside_a_scheduler():
    threading.Thread(target=is_paced_by_a_scheduler, daemon=True).start()
    end_soon()
    while True:
        time.sleep(0.2)


def runs_tasks_that_sleep():
    def task(_):
        time.sleep(0.2)

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.map(task, range(int(SECONDS / 0.2)))


def waits_for_busy_child():
    child = multiprocessing.get_context("fork").Process(target=computes)
    child.start()
    child.join()


def saves_slowly():
    with open("checkpoint", "wb", buffering=0) as checkpoint:
        for _ in steps():
            checkpoint.write(bytes(100))


def logs_steps():
    for step in steps():
        print(step, flush=True)


def downloads_slowly():
    """From the port in the second argument, where a server outside the job sends a few bytes now and then."""
    connection = socket.create_connection(("127.0.0.1", int(sys.argv[2])), timeout=60)
    while connection.recv(1024):
        pass


def downloads_in_background():
    thread = threading.Thread(target=downloads_slowly)
    thread.start()
    thread.join()


def uploads_in_steps():
    connection = socket.create_connection(("127.0.0.1", int(sys.argv[2])))
    for _ in steps():
        connection.sendall(bytes(20_000))


def consumes_a_queue():
    items = queue.Queue()
    threading.Thread(target=lambda: [*map(items.put, steps()), items.put(None)]).start()
    while items.get(timeout=60) is not None:
        pass


def waits_for_a_slow_closure():
    """It also reaches its queue among many, whose `get` has no frame."""
    queues = [queue.SimpleQueue() for _ in range(400)]

    def produce():
        total = sum(steps())
        queues[-1].put(total)

    threading.Thread(target=produce).start()
    queues[-1].get()


def is_released_by_a_worker():
    def work(lock):
        logs_steps()
        lock.release()

    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=work, args=[lock]).start()
    lock.acquire()


def grows_slowly():
    kept = [b"x" * 300_000 for _ in steps()]


def starts_programs():
    for _ in steps(0.3):
        subprocess.run(["sh", "-c", "sleep 0.15"])


def sleeps_once():
    time.sleep(SECONDS)


def sleeps_on_several_lines():
    time.sleep(SECONDS / 3)
    time.sleep(SECONDS / 3)
    time.sleep(SECONDS / 3)


def server():
    return http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)


def serves():
    end_soon()
    server().serve_forever()


def serves_from_a_thread():
    threading.Thread(target=server().serve_forever, daemon=True).start()
    for _ in steps():
        pass


def serves_with_asyncio():
    async def serve():
        await (await asyncio.start_server(print, "127.0.0.1", 0)).serve_forever()

    end_soon()
    asyncio.run(serve())


def launches_rarely():
    import fake_cuda

    fake_cuda.start()
    for _ in steps():
        fake_cuda.launch()


globals()[sys.argv[1]]()
