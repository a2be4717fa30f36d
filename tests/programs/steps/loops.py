"""Loops of known length on the fake GPU, chosen by name. A loop's first line ends in a mark that the test looks for."""

import sys
import time

import fake_cuda as cuda
import fake_torch as torch

MIB = 2**20


def forward(batch):
    for _ in range(6):
        batch = torch.Tensor(MIB)
        cuda.launch()
    return batch


def step():
    batch = torch.Tensor(2 * MIB)
    forward(batch)
    torch.Tensor(512)
    cuda.launch(0.004)
    cuda.synchronize()


def plain():
    cuda.start()
    for _ in range(313):  # plain
        step()


def epochs():
    cuda.start()
    for _ in range(4):  # rounds
        for _ in range(79):  # epochs
            step()
        torch.Tensor(8 * MIB)


def stages():
    cuda.start()
    for _ in range(271):  # first
        step()
    for _ in range(131):  # second
        step()


def jax():
    import fake_jax

    update, state = fake_jax.Program(MIB), fake_jax.device_put(MIB)
    for _ in range(241):  # jax
        (state,) = update(state, fake_jax.device_put(1024))
        time.sleep(0.005)


def explores():
    """Two turns in three call no framework, as when an agent moves at random."""
    import fake_jax

    act, turns = fake_jax.Program(1024), 1201
    for turn in range(turns):  # explores
        if turn > 400 and turn % 3 == 0:
            act(fake_jax.device_put(1024))
        time.sleep(0.002)


def rollouts():
    cuda.start()
    for _ in range(5):  # updates
        for _ in range(60):  # collects
            step()
        for _ in range(40):  # learns
            step()


def slows_as_it_leaks():
    cuda.start()
    kept = []
    for index in range(200):
        step()
        kept.append(torch.Tensor(3 * MIB))  # slows_as_it_leaks
        time.sleep(index * 2e-4)


def leaks_once_an_epoch():
    cuda.start()
    kept = []
    for _ in range(12):
        for _ in range(70):
            step()
        kept.append(torch.Tensor(70 * MIB))  # leaks_once_an_epoch


def leaks_then_evaluates():
    cuda.start()
    kept = []
    for _ in range(600):
        step()
        kept.append(torch.Tensor(MIB))  # leaks_then_evaluates
    for _ in range(500):
        step()


globals()[sys.argv[1]]()
