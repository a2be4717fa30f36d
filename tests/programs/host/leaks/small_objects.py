"""The scratch line needs most of the new arenas; the other one makes what survives."""

from steps import steps

log = []
for step in steps(6):
    scratch = [str(i) * 3 for i in range(6000)]
    log.append(["step %d reward %d" % (step, i) for i in range(3000)])  # CAUSE
    del scratch
