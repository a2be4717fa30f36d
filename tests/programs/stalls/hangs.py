"""Each function hangs in one way, and is chosen by the first argument. Its name marks the line that waits."""

import asyncio
import concurrent.futures
import contextlib
import fcntl
import multiprocessing
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time

fork = multiprocessing.get_context("fork")


def silent_server():
    listener = socket.create_server(("127.0.0.1", 0))
    return listener, listener.getsockname()


def prompt():
    input("continue? ")  # prompt


def debugger():
    breakpoint()  # debugger
    print("never")


def deadlock():
    first, second, both_held = threading.Lock(), threading.Lock(), threading.Barrier(2)

    def take(mine, theirs):
        with mine:
            both_held.wait()
            theirs.acquire()  # deadlock

    threads = [threading.Thread(target=take, args=locks) for locks in ((first, second), (second, first))]
    for thread in threads:
        thread.start()
    threads[0].join()


def deadlock_beside_heartbeat():
    def beat():
        while True:
            time.sleep(0.2)
            print("alive", flush=True)

    threading.Thread(target=beat, daemon=True).start()
    lock = threading.Lock()
    with lock:
        lock.acquire()  # deadlock_beside_heartbeat


def thread_left_at_exit():
    def consume():
        queue.Queue().get()  # thread_left_at_exit

    threading.Thread(target=consume).start()


def file_lock():
    with open("lock", "w") as mine, open("lock") as again:
        fcntl.flock(mine, fcntl.LOCK_EX)
        fcntl.flock(again, fcntl.LOCK_EX)  # file_lock


def marker():
    while not os.path.exists("done"):
        time.sleep(0.05)  # marker


def chatty_marker():
    while not os.path.exists("done"):
        print("still waiting", flush=True)
        time.sleep(0.2)  # chatty_marker


def status_file():
    with open("status", "w") as status:
        status.write("pending")
    while open("status").read() != "done":
        time.sleep(0.1)  # status_file


def counted_tries():
    for _ in range(9999):
        if os.path.exists("done"):
            break
        time.sleep(0.1)  # counted_tries


def retries():
    while True:
        try:
            open("done").close()
            break
        except OSError:
            print("not there yet", flush=True)
            time.sleep(0.1)  # retries


def marker_in_asyncio():
    async def wait():
        while not os.path.exists("done"):
            await asyncio.sleep(0.1)  # marker_in_asyncio

    asyncio.run(wait())


def sleep_in_one_turn():
    for step in range(9):
        os.getloadavg()
        if step == 3:
            time.sleep(3600)  # sleep_in_one_turn


def endless_sleep():
    time.sleep(3600)  # endless_sleep


def silent_peer():
    listener, address = silent_server()
    socket.create_connection(address, timeout=600).recv(1)  # silent_peer


def silent_peer_in_pool():
    listener, address = silent_server()

    def download():
        return socket.create_connection(address).recv(1)  # silent_peer_in_pool

    concurrent.futures.ThreadPoolExecutor().submit(download).result()


def silent_peer_in_asyncio():
    server = subprocess.Popen([sys.executable, __file__, "serve_nothing"], stdout=subprocess.PIPE)

    async def download():
        reader, writer = await asyncio.open_connection("127.0.0.1", int(server.stdout.readline()))
        await reader.read()  # silent_peer_in_asyncio

    asyncio.run(download())


def never_set_in_asyncio():
    async def wait():
        await asyncio.Event().wait()  # never_set_in_asyncio

    subprocess.run(["sleep", "0.3"])  # a child that has ended is not what it waits for
    asyncio.run(wait())


def marker_by_program():
    while subprocess.run(["test", "-e", "done"]).returncode:
        time.sleep(0.3)  # marker_by_program


def serve_nothing():
    listener, address = silent_server()
    print(address[1], flush=True)
    client = listener.accept()[0]
    client.recv(1)


def fifo():
    os.mkfifo("batches")
    open("batches")  # fifo


def stuck_worker():
    def work():
        lock = threading.Lock()
        with lock:
            lock.acquire()  # the holdup of stuck_worker.

    worker = fork.Process(target=work)
    worker.start()
    worker.join()  # stuck_worker


def read_fifo(index):
    if index == 1:
        open("batches")  # the holdup of stuck_pool.


def stuck_pool():
    os.mkfifo("batches")
    fork.Pool(3).map(read_fifo, range(3), 1)  # stuck_pool


def stuck_executor():
    os.mkfifo("batches")
    concurrent.futures.ProcessPoolExecutor(2, fork).submit(read_fifo, 1).result()  # stuck_executor


def timed_get():
    results = fork.Queue()
    os.mkfifo("batches")
    fork.Process(target=read_fifo, args=[1]).start()
    while True:
        with contextlib.suppress(queue.Empty):
            results.get(timeout=0.6)  # timed_get


def sleeping_loader():
    import torch

    class Samples:
        def __len__(self):
            return 9

        def __getitem__(self, index):
            time.sleep(3600 * (index == 3))  # the holdup of sleeping_loader.
            return index

    list(torch.utils.data.DataLoader(Samples(), num_workers=1, multiprocessing_context=fork))  # sleeping_loader


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def dead_worker():
    fork.Pool(1).map(die, [0])  # dead_worker


def full_pipe():
    child = subprocess.Popen(["head", "-c", "1000000", "/dev/zero"], stdout=subprocess.PIPE)
    child.wait()  # full_pipe


def join_before_get():
    results = fork.Queue()
    worker = fork.Process(target=results.put, args=[bytes(1 << 20)])
    worker.start()
    worker.join()  # join_before_get


def stopped_child():
    subprocess.run(["sh", "-c", "kill -STOP $$"])  # stopped_child


def window():
    import tkinter

    tkinter.Tk().mainloop()  # window


def hung_kernel():
    import fake_cuda

    fake_cuda.start()
    fake_cuda.allocate(1 << 30)
    fake_cuda.launch(600)
    fake_cuda.synchronize()  # hung_kernel


globals()[sys.argv[1]]()
