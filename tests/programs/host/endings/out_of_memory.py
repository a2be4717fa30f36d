"""Ways to run out of 300 MB, chosen by the first argument."""

import multiprocessing
import resource
import sys
import time

from steps import steps

MB = 1_000_000


def hold(megabytes, seconds=30.0):
    data = b"x" * (megabytes * MB)  # HOLDS
    time.sleep(seconds)
    return data


def grow():
    kept = []
    for step in steps(20):
        kept.append(bytes([step % 251]) * (MB // 2))  # LEAKS


def run_until_one_dies(*tasks, pause=0.4):
    workers = [multiprocessing.get_context("fork").Process(target=f, args=a, daemon=True) for f, *a in tasks]
    for worker in workers:
        worker.start()
        time.sleep(pause)
    print(*(worker.pid for worker in workers))
    while all(worker.is_alive() for worker in workers):
        time.sleep(0.05)
    sys.exit(1)


def innocent_victim():
    run_until_one_dies((hold, 180), (grow,))


def many_workers():
    run_until_one_dies(*[(hold, 80)] * 5)


def many_workers_at_once():
    run_until_one_dies(*[(hold, 80)] * 5, pause=0)


def large_array():
    hold(600)


def modest_array():
    time.sleep(0.5)
    with open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
    hold(100)


def address_space():
    resource.setrlimit(resource.RLIMIT_AS, (300 * MB, 300 * MB))
    grow()


def absurd_request():
    hold(2**30)


def survived_request():
    try:
        hold(2**30)
    except MemoryError:
        hold(1, 0)


globals()[sys.argv[1]]()
