"""Whether the supervisor's memory and the recording level off: both, every few minutes of a long job."""

import argparse
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from supervisor_cost import watched

# It trains with loader workers that are replaced each epoch, and compiles code under ever new names.
JOB = """
import itertools, sys, time, torch
torch.set_num_threads(1)
model = torch.nn.TransformerEncoderLayer(32, 2, 64, batch_first=True)
optimizer = torch.optim.AdamW(model.parameters())
data = torch.randn(1, 16, 32).expand(8 * int(sys.argv[1]), 16, 32)
loader = torch.utils.data.DataLoader(data, batch_size=8, num_workers=2)
names = itertools.count()
while True:
    for batch in loader:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        eval(compile("bytearray(2**20), time.sleep(0.05)", f"<generated {next(names)}>", "eval"))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has PyTorch")
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--epoch", type=int, default=1_000_000, help="steps, after which the workers are replaced")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.py").write_text(JOB)
        command = watched(folder, options.python, f"{folder}/job.py", str(options.epoch))
        with subprocess.Popen(command, start_new_session=True) as supervisor:
            try:
                for minutes in range(5, options.minutes + 1, 5):
                    time.sleep(300)
                    status = Path(f"/proc/{supervisor.pid}/status").read_text()
                    own = int(status.split("RssAnon:")[1].split()[0]) * 1024 / 1e6
                    size = Path(folder, "run.gpuwhy").stat().st_size / 1e6
                    print(f"{minutes} min: {own:.1f} MB of its own memory, a recording of {size:.1f} MB", flush=True)
            finally:
                os.killpg(supervisor.pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
