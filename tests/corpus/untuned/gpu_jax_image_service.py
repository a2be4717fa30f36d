# needs: gpu jax
# expect: gpu-leak/*
# also: gpu-unused gpu-starved
# kept-by: \b_?deliveries\b
# why: A finished image leaves the table of futures only when its client collects it, so the images of clients that
# why: hung up stay on the device.
import os
import time
from concurrent.futures import Future

import jax
import jax.numpy as jnp

ROWS, WIDTH = (256, 256) if os.environ.get("DEVICE") == "cpu" else (1024, 4096)


@jax.jit
def refine(weights, image):
    for w in weights:
        image = 0.9 * image + jnp.tanh(image @ w)
    return image


class Engine:
    def __init__(self):
        keys = jax.random.split(jax.random.key(0), 8)
        self.weights = [jax.random.normal(k, (WIDTH, WIDTH)) / WIDTH**0.5 for k in keys]
        self._deliveries = {}

    def generate(self, ticket, budget):
        future = self._deliveries[ticket] = Future()  # CAUSE
        until = time.monotonic() + budget
        image = jax.random.normal(jax.random.key(ticket), (ROWS, WIDTH))
        while time.monotonic() < until:
            image = refine(self.weights, image).block_until_ready()  # CAUSE
        future.set_result(image)  # CAUSE

    def collect(self, ticket):
        return self._deliveries.pop(ticket).result()


class Frontend:
    def __init__(self, engine):
        self.engine, self.brightness, self.hangups = engine, [], 0

    def handle(self, ticket):
        self.engine.generate(ticket, 0.05)
        if ticket % 3 == 2:
            self.hangups += 1
            return
        self.brightness.append(float(self.engine.collect(ticket).mean()))


def main():
    frontend = Frontend(Engine())
    frontend.handle(0)
    frontend.handle(1)
    end, ticket = time.monotonic() + 12, 2
    while time.monotonic() < end:
        frontend.handle(ticket)
        ticket += 1
    print("served", len(frontend.brightness), "hung up", frontend.hangups)


if __name__ == "__main__":
    main()
