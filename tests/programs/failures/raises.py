"""Ways to end with an exception, or to get over one. The argument picks one."""

import atexit
import code
import concurrent.futures
import ctypes
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import traceback


def fail(*_):
    raise ValueError("bad batch")  # CAUSE


def other(*_):
    raise ValueError("not this one")


def log_another():
    try:
        other()
    except ValueError:
        logging.exception("skipped")


def in_thread(target):
    thread = threading.Thread(target=target)
    thread.start()
    thread.join()


def among_others():
    """Like exceptions are printed just before it and just after it."""
    atexit.register(other)
    log_another()
    fail()


def terse_hook():
    sys.excepthook = lambda *_: print("it failed", file=sys.stderr)
    log_another()
    fail()


def hook_logs_to_a_file():
    logging.basicConfig(filename="log")
    sys.excepthook = lambda *error: logging.critical("it failed", exc_info=error)
    fail()


def hook_fails():
    sys.excepthook = other
    fail()


def hook_exits_at_once():
    sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(9))
    fail()


def deep(levels=300):
    return deep(levels - 1) if levels else fail()


def far(levels=20):
    """Its frames alternate, so Python prints every one."""
    if levels % 2:
        return far(levels - 1)
    return far(levels - 1) if levels else fail()


def chained():
    try:
        {}["label"]  # EARLIER
    except KeyError:
        fail()


def worker(method):
    process = multiprocessing.get_context(method).Process(target=far)
    process.start()
    print(process.pid)
    process.join()
    sys.exit(process.exitcode)


def forked():
    worker("fork")


def spawned():
    worker("spawn")


def pool():
    with multiprocessing.get_context("fork").Pool(2) as workers:
        workers.map(fail, range(2))


def executor():
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as workers:
        workers.submit(fail).result()


def thread_then_status():
    in_thread(fail)
    sys.exit(1)


def probes_then_works():
    subprocess.run([sys.executable, "-c", "import no_such_module"], check=False)
    time.sleep(0.4)
    print(flush=True)
    time.sleep(60)


def probes_then_runs():
    subprocess.run([sys.executable, "-c", "import no_such_module"], check=False)
    subprocess.run(["sh", "-c", "sleep 0.3; exit 1"], check=True)


def fails_when_told():
    input()
    fail()


def launcher():
    healthy = subprocess.Popen([sys.executable, __file__, "probes_then_works"], stdout=subprocess.PIPE)
    status = subprocess.call([sys.executable, __file__, "fails_when_told"], stdin=healthy.stdout)
    healthy.terminate()
    healthy.wait()
    sys.exit(status)


def survived_thread():
    in_thread(far)


def survived_worker():
    process = multiprocessing.get_context("fork").Process(target=fail)
    process.start()
    process.join()


def handled():
    """Each of these prints a traceback or leaves one in sys.last_value, and then Python writes as it ends."""
    hook = sys.excepthook
    log_another()
    code.InteractiveInterpreter().runsource("1 +* 2")
    ctypes.pythonapi.PyRun_SimpleString(b"1 / 0")
    in_thread(sys.exit)
    atexit.register(lambda: print(sys.excepthook is hook is sys.__excepthook__, file=sys.stderr))


def exits_with_a_message():
    sys.exit("no such data set")


def interrupted():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(60)


def retries_then_gives_up():
    for attempt in other, fail:
        try:
            attempt()
        except ValueError:
            traceback.print_exc()
    sys.exit(3)


def quotes():
    raise ValueError(os.environ["MESSAGE"])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
