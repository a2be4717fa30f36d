"""Runs two cells in a real kernel, of which the second leaks."""

from jupyter_client.manager import KernelManager

LEAK = """for step in range(500):
    kept.append(bytes([1]) * 400_000)
    time.sleep(0.012)
"""

manager = KernelManager(transport="ipc")
manager.start_kernel()
client = manager.client()
client.start_channels()
client.wait_for_ready(timeout=60)
client.execute_interactive("import time\nkept = []", timeout=60)
client.execute_interactive("time.sleep(0.5)", silent=True, timeout=60)  # as front ends do
client.execute_interactive(LEAK, timeout=60)
client.stop_channels()
manager.shutdown_kernel()
