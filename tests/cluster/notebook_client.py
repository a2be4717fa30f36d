"""Drives the gpuwhy kernel as a notebook would, and writes what each cell showed to outputs.json."""

import json
import threading

from jupyter_client.manager import start_new_kernel

LEAK = """import time
kept = []
for step in range(900):
    kept.append(bytes([1]) * 500_000)
    time.sleep(0.01)
"""


def run_cell(code, on_output=lambda: None):
    shown = []

    def collect(message):
        if text := message["content"].get("text") or message["content"].get("ename"):
            shown.append(text)
            on_output()

    client.execute_interactive(code, output_hook=collect, timeout=120)
    return "".join(shown)


manager, client = start_new_kernel(kernel_name="gpuwhy")
outputs = {"leak": run_cell(LEAK), "verdict": run_cell("%gpuwhy")}
interrupt = threading.Timer(0.5, manager.interrupt_kernel)
outputs["interrupted"] = run_cell(
    "print('asleep', flush=True); time.sleep(100)", lambda: interrupt.ident or interrupt.start()
)
outputs["afterwards"] = run_cell("print(len(kept))")
client.stop_channels()
manager.shutdown_kernel()
with open("outputs.json", "w") as file:
    json.dump(outputs, file)
