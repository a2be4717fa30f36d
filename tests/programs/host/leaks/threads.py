import threading

from steps import steps

never = threading.Event()
for _ in steps():
    for _ in range(8):
        threading.Thread(target=never.wait, daemon=True).start()  # CAUSE
