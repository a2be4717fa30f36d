import threading

from steps import steps

never = threading.Event()
for _ in steps(7):
    for _ in range(4):
        threading.Thread(target=never.wait, daemon=True).start()  # CAUSE
