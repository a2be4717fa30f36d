"""Machines made of namespaces. Each has its own name, processes and network, and reaches only the others."""

import os
import shutil
import subprocess
import time

import pytest

ADDRESSES = {"node1": "192.0.2.1", "node2": "192.0.2.2"}
IS_ROOT = os.getuid() == 0


class Node:
    def __init__(self, name, folder, environment, neighbour=None):
        self.name, self.folder, self.environment = name, folder, environment
        self.started = []
        if IS_ROOT:
            become_root = []
        elif neighbour:
            become_root = neighbour.enter()
        else:
            become_root = ["unshare", "--map-root-user"]
        # Nodes have the same pids, and OpenMP's runtime aborts if it finds a file with its own pid in /dev/shm.
        mounts = f"mount --bind {folder}/hosts /etc/hosts && mount -t tmpfs none /dev/shm"
        # The shell is the node's init: when its input closes, every process of the node ends with it.
        boot = f"hostname {name} && ip link set lo up && {mounts} && echo up && read -r"
        self.holder = subprocess.Popen(
            [*become_root, "unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "bash", "-c", boot],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if self.holder.stdout.readline() != b"up\n":
            pytest.skip("this machine does not let us make namespaces")

    def enter(self, *namespaces):
        user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        return ["nsenter", "--target", str(self.holder.pid), *user, *namespaces]

    def start(self, *command):
        """Returns at once. What the command prints goes to a log in the shared folder."""
        pids = f"--pid=/proc/{self.holder.pid}/ns/pid_for_children"
        inside = [*self.enter("--net", "--uts", "--mount", pids), "env", "--chdir", self.folder]
        log = self.folder / f"{self.name}-{len(self.started)}-{os.path.basename(command[0])}.log"
        with log.open("w") as output:
            options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, "env": self.environment}
            process = subprocess.Popen([*inside, *map(str, command)], **options)
        self.started.append(process)
        return Command(process, log)

    def run(self, *command):
        return self.start(*command).finish()

    def answers(self, *command):
        started = self.start(*command)
        return started.log.read_text() if started.process.wait(60) == 0 else ""

    def shut_down(self):
        self.holder.communicate()
        for process in self.started:
            process.wait()


class Command:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def finish(self):
        status = self.process.wait(240)
        assert status == 0, self.log.read_text()
        return self.log.read_text()


def boot_two_nodes(folder, environment):
    (folder / "hosts").write_text("127.0.0.1 localhost\n" + "".join(f"{ip} {name}\n" for name, ip in ADDRESSES.items()))
    first = Node("node1", folder, environment)
    second = Node("node2", folder, environment, neighbour=first)
    cable = ["ip", "link", "add", "eth0", "type", "veth", "peer", "name", "eth0", "netns", str(second.holder.pid)]
    subprocess.run([*first.enter("--net"), *cable], check=True)
    for node in first, second:
        node.run("sh", "-c", f"ip address add {ADDRESSES[node.name]}/24 dev eth0 && ip link set eth0 up")
    return first, second


def need(*programs):
    if missing := [name for name in programs if not shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")]:
        pytest.skip(f"{', '.join(missing)} missing: run `make test-cluster`")


def wait_for(what, attempt, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := attempt()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return result
