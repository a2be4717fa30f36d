"""Keeps a block from every step in each way that Python offers, using only the standard library."""

import asyncio
import collections
import functools
import queue
import threading
import time

BLOCK = 24_000


def block():
    return bytearray(BLOCK)


class Logger:
    everything = []  # noqa: RUF012

    def __init__(self):
        self.history = {"loss": [], "api_key": []}
        self.recent = collections.deque(maxlen=100_000)


class Slotted:
    __slots__ = ("kept", "other")

    def __init__(self):
        self.kept = set()


class Link:
    def __init__(self, previous):
        self.previous, self.data = previous, block()


def make_collector():
    collected = []
    return lambda: collected.append(block())


def producer():
    produced = []
    while True:
        produced.append(block())
        yield


@functools.lru_cache(maxsize=50_000)
def lookup(key):
    return block()


def remember(seen=[]):  # noqa: B006
    seen.append(block())


def fail():
    scratch = block()
    raise ValueError(len(scratch))


async def handler():
    replies = []
    while True:
        replies.append(block())
        await asyncio.sleep(0.01)


def worker():
    in_thread = {}
    while True:
        in_thread[f"user {len(in_thread)}"] = block()
        time.sleep(0.01)


async def serve():
    await asyncio.create_task(handler())


def main():
    in_frame, errors, chain = [], [], None
    for step in range(450):
        in_frame.append(block())
        logger.history["loss"].append(block())
        logger.recent.append(block())
        Logger.everything.append(block())
        slotted.kept.add(bytes(BLOCK) + str(step).encode())
        by_token[TOKEN].append(block())
        chain = Link(chain)
        collect()
        next(generator)
        lookup(step)
        remember()
        waiting.put(block())
        try:
            fail()
        except ValueError as error:
            errors.append(error)
        time.sleep(0.01)


TOKEN = "hf_" + "abcdefghijklmnopqrstuvwxyzABCDEFGH"
logger, slotted, collect, generator = Logger(), Slotted(), make_collector(), producer()
by_token, waiting = {TOKEN: []}, queue.Queue(70_000)
threading.Thread(target=worker, daemon=True).start()
threading.Thread(target=lambda: asyncio.run(serve()), daemon=True).start()
main()
