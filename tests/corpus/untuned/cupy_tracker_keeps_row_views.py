# expect: gpu-leak/pool
# why: The probe history keeps one row of each frame as a view, which pins the whole frame in GPU memory.
# needs: gpu cupy
import time

import cupy as cp

STEPS, SIDE = 330, 1024


def diffuse(field):
    around = cp.roll(field, 1, 0) + cp.roll(field, -1, 0) + cp.roll(field, 1, 1) + cp.roll(field, -1, 1)
    return 0.6 * field + 0.1 * around  # CAUSE


def main():
    field = cp.zeros((SIDE, SIDE), dtype=cp.float32)
    field[500:524, 500:524] = 100
    probe = []
    for _ in range(STEPS):
        field = diffuse(field)
        probe.append(field[SIDE // 2])
        cp.cuda.get_current_stream().synchronize()
        time.sleep(0.045)
    print("centre", float(probe[-1][SIDE // 2]))
    print(f"truth steps={STEPS}")
    print(f"truth bytes_per_step={SIDE * SIDE * 4}")


if __name__ == "__main__":
    main()
