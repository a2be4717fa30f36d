import ctypes
import sys
import threading
import time

library = ctypes.CDLL(sys.argv[1])
asleep = threading.Event()


def prefetch():
    _ = asleep.set(), time.sleep(60)  # THREAD


threading.Thread(target=prefetch, daemon=True).start()
asleep.wait()
library.throw_in_thread()  # CAUSE
