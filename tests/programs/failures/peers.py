"""Rank 1 raises, but hangs up first, so that the other's error has the earlier time."""

import socket
import sys
import time

with socket.socket(fileno=int(sys.argv[2])) as peer:
    peer.sendall(b"x")
    peer.recv(1)
    if sys.argv[1] == "0":
        peer.recv(1)
        peer.sendall(bytes(1 << 24))
time.sleep(0.3)
raise ValueError("bad batch")  # CAUSE
