"""A client waits for an answer that takes light work by the clock. The first argument says where that is done."""

import concurrent.futures
import multiprocessing
import os
import socket
import socketserver
import subprocess
import sys
import threading
import time


def work(pages):
    for _ in range(pages):
        time.sleep(0.1)


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        concurrent.futures.ThreadPoolExecutor().submit(work, self.request.recv(1)[0]).result()
        self.request.send(b"!")


def ask(start):
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    start(target=server.serve_forever, daemon=True).start()
    # The last connection is newer than what gpuwhy has seen of the sockets.
    for pages in [0] * 10 + [25]:
        time.sleep(0.1)
        with socket.create_connection(server.server_address) as connection:
            connection.send(bytes([pages]))
            connection.recv(1)


def in_a_child():
    ask(multiprocessing.get_context("fork").Process)


def in_a_thread():
    ask(threading.Thread)


def in_a_shell():
    os.mkfifo("rows")
    with subprocess.Popen(["bash", "-c", "for i in 1 2 3 4 5 6 7 8; do touch $i; sleep 0.4; done; ls >rows"]):
        with open("rows") as rows:
            rows.read()


globals()[sys.argv[1]]()
