"""A client opens a connection for each request, and one answer takes light work by the clock in its server."""

import multiprocessing
import socket
import threading
import time


def answer(connection, pages):
    with connection:
        for _ in range(pages):
            time.sleep(0.1)
        connection.send(b"!")


def serve(listener):
    for pages in [0] * 10 + [25]:
        threading.Thread(target=answer, args=(listener.accept()[0], pages)).start()
    listener.accept()


listener = socket.create_server(("127.0.0.1", 0))
multiprocessing.get_context("fork").Process(target=serve, args=(listener,), daemon=True).start()
for _ in range(11):
    time.sleep(0.1)
    with socket.create_connection(listener.getsockname()) as connection:
        connection.recv(1)
