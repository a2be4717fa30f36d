# expect: healthy
# why: Resident memory rises through the scan only because clean pages of one memory-mapped file are read in.
# needs: numpy pyarrow
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BATCHES, ROWS = 400, 100_000


def write(path):
    rng = np.random.default_rng(0)
    schema = pa.schema([("score", pa.float64())])
    with pa.OSFile(path, "wb") as sink, pa.ipc.new_file(sink, schema) as writer:
        for _ in range(BATCHES):
            writer.write_batch(pa.record_batch([pa.array(rng.random(ROWS))], schema=schema))


def main():
    pa.set_cpu_count(1)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "scores.arrow")
        write(path)
        means = []
        with pa.memory_map(path) as source:
            reader = pa.ipc.open_file(source)
            for index in range(reader.num_record_batches):
                means.append(pc.mean(reader.get_batch(index).column(0)).as_py())
                time.sleep(0.045)
    print(f"mean {np.mean(means):.4f}")
    print(f"truth steps={BATCHES}")


if __name__ == "__main__":
    main()
