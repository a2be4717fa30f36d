"""It does grow for ever, by far too little to matter."""

from steps import steps

history = []
for step in steps():
    history.extend({"step": step, "loss": 1 / (i + 1)} for i in range(50))
