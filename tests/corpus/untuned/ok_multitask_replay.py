# needs: torch
# expect: healthy
# also: gpu-unused gpu-starved
# why: Nothing is wrong: three per-task replay deques are still filling towards their maxlen, about 2 GB in all.
import random
import time
from collections import deque, namedtuple

import torch
from torch import nn

torch.set_num_threads(1)
Transition = namedtuple("Transition", "frames action reward")


class Replay:
    def __init__(self, tasks, capacity):
        self.by_task = {task: deque(maxlen=capacity) for task in tasks}

    def add(self, task, transition):
        self.by_task[task].append(transition)

    def sample(self, count):
        return random.choices(random.choice(list(self.by_task.values())), k=count)


class Agent:
    def __init__(self, tasks):
        self.replay = Replay(tasks, 6000)
        self.q = nn.Sequential(nn.AvgPool2d(6), nn.Flatten(), nn.Linear(784, 6))
        self.optimizer = torch.optim.SGD(self.q.parameters(), lr=1e-4)

    def learn(self):
        batch = self.replay.sample(16)
        values = self.q(torch.stack([t.frames for t in batch]))
        chosen = values[range(16), [t.action for t in batch]]
        loss = (chosen - torch.tensor([t.reward for t in batch])).square().mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()


def main():
    tasks = ("reach", "push", "stack")
    agent = Agent(tasks)
    start, steps = time.monotonic(), 0
    while time.monotonic() - start < 12:
        for task in tasks * 4:
            agent.replay.add(task, Transition(torch.rand(4, 84, 84), random.randrange(6), random.random()))
        agent.learn()
        steps += 1
        time.sleep(max(0, start + steps / 30 - time.monotonic()))
    print("updates", steps)


if __name__ == "__main__":
    main()
