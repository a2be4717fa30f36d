# expect: host-leak/python-objects
# why: The statistics wrapper never resets its trace between episodes, so it grows and each scan of it takes longer.
# needs: numpy
# env: OPENBLAS_NUM_THREADS=1
import time

import numpy as np

EPISODES, HORIZON, ENVS = 60, 30, 64


class Environments:
    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.trace = []
        self.state = None

    def reset(self):
        self.state = self.rng.normal(size=(ENVS, 48))
        return self.state

    def step(self, action):
        self.state = 0.9 * self.state + 0.1 * action + self.rng.normal(scale=0.05, size=self.state.shape)
        reward = -np.square(self.state).mean(1)
        for row, value in zip(self.state, reward, strict=True):
            self.trace.append({"observation": row.tolist(), "reward": float(value)})  # CAUSE
        time.sleep(0.007)
        return self.state, reward

    def summary(self):
        return np.percentile([entry["reward"] for entry in self.trace], [5, 50, 95])


def main():
    envs, gain, best = Environments(), 0.0, -np.inf
    for episode in range(EPISODES):
        trial = gain + envs.rng.normal(scale=0.3)
        state, total = envs.reset(), 0.0
        for step in range(HORIZON):
            state, reward = envs.step(-trial * state)
            total += reward.mean()
            if step % 6 == 0:
                spread = envs.summary()
        if total > best:
            gain, best = trial, total
        if episode % 10 == 0:
            print(f"episode {episode} best {best:.2f} spread {spread}")


if __name__ == "__main__":
    main()
