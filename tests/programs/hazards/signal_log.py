"""Prints each signal that it gets, and obeys lines of input."""

import os
import select
import signal
import sys

reader, writer = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(writer)  # a byte for each delivery, where Python's handlers would merge two
for name in "INT", "QUIT", "TERM", "HUP", "USR1", "WINCH":
    signal.signal(getattr(signal, f"SIG{name}"), lambda *_: None)
print("ready", os.getpid(), flush=True)
while True:
    if reader in select.select([reader, 0], [], [])[0]:
        print("got", signal.Signals(os.read(reader, 1)[0]).name, flush=True)
        continue
    command = os.read(0, 100).decode().strip()
    if command in ("", "quit"):
        sys.exit(9)
    if command == "stop":
        signal.raise_signal(signal.SIGTSTP)
    if command == "default":
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    print("did", command, flush=True)
