"""Workers and their pipes pile up until the pool is full. The launcher kills them when it is done."""

import subprocess

from steps import steps

pool = [subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in steps(3.3, 12)]
for _ in steps(2):
    subprocess.run(["true"], check=True)
for worker in pool:
    worker.kill()
    worker.wait()
