import os
import resource

from steps import steps

resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
for _ in steps():
    with open(__file__) as source:
        source.read()
    os.open(__file__, os.O_RDONLY)  # CAUSE
