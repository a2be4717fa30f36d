import subprocess

from steps import steps

helpers = []
for _ in steps(6, 8):
    subprocess.run(["true"], check=True)
    helpers.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE))  # CAUSE
for helper in helpers:
    helper.communicate()
