"""Switches parts of the preloaded library off in a stopped process, by writing to its memory. For x86-64 only.

A hook that is off jumps straight to the function that it stands for, so the library needs no switches of its own.
"""

import contextlib
import os
import struct
import subprocess
from pathlib import Path

JUMP = bytes.fromhex("ff2500000000")  # to the address that follows
RETURN_ZERO = bytes.fromhex("31c0c3")
ALLOCATOR = ["malloc", "calloc", "realloc", "free", "posix_memalign", "aligned_alloc", "memalign"]
FAMILIES = {"cuda_driver": "the driver's calls", "nccl_library": "NCCL's calls", "libc10": "PyTorch's tensors"}


class Switches:
    def __init__(self, pid):
        self.pid = pid
        self.memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)
        maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
        mapping = next(line for line in maps if line.endswith("/libgpuwhy.so"))
        base, path = int(mapping.split("-")[0], 16), mapping.split(maxsplit=5)[5]
        rows = map(str.split, subprocess.check_output(["nm", "--defined-only", path], text=True).splitlines())
        symbols = [(name, base + int(offset, 16)) for offset, _, name in rows]
        self.address, self.name = dict(symbols), {address: name for name, address in symbols}
        # A part comes before those that it leans on: launches would take stacks if tensors went first.
        self.parts = {
            "launches' lines": {self.address["steps_note_launch"]: RETURN_ZERO},
            "Python stacks": {self.address["python_stack_walk"]: RETURN_ZERO},
            "live objects": {self.address[name]: RETURN_ZERO for name in ("object_add", "object_remove")},
            **{part: self.hooks_of(family) for family, part in FAMILIES.items()},
            "JAX's calls": self.plugin_table(),
            "malloc and free": {self.address[name]: self.jump(self.address[f"real_{name}"]) for name in ALLOCATOR},
            "the rest of libc": self.libc_hooks(),
        }
        self.parts = {name: patches for name, patches in self.parts.items() if patches}
        self.originals = {at: self.read(at, len(new)) for part in self.parts.values() for at, new in part.items()}
        self.inside_patches = {at + offset for at, old in self.originals.items() for offset in range(1, len(old))}
        self.off = set()

    def read(self, address, length):
        return os.pread(self.memory, length, address)

    def words(self, address, count):
        return struct.unpack(f"{count}Q", self.read(address, 8 * count))

    def jump(self, pointer):
        return JUMP + self.read(pointer, 8)

    def listed(self, section):
        start = self.address[f"__start_{section}"]
        return self.words(start, (self.address[f"__stop_{section}"] - start) // 8)

    def hooks_of(self, family):
        """These are the fields of `struct hook`. One with no real function has never been called."""
        hooks = [self.words(hook, 4) for hook in self.listed("gpuwhy_hooks")]
        return {
            replacement: JUMP + struct.pack("Q", real)
            for _, its_family, replacement, real in hooks
            if real and self.name[its_family].split(".")[0] == family
        }

    def libc_hooks(self):
        names = {self.name[entry].split(".")[0].removeprefix("next_"): entry for entry in self.listed("gpuwhy_next")}
        return {self.address[name]: self.jump(entry + 8) for name, entry in names.items() if name in self.address}

    def plugin_table(self):
        """JAX calls through our copy of the plugin's table, whose first word is its size."""
        (original,) = self.words(self.address["original"], 1)
        copy = self.address["wrapped"]
        return {copy: self.read(original, self.words(copy, 1)[0])} if original else {}

    def is_safe(self):
        """Whether every thread has stopped, and none is in the middle of what would be overwritten."""
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                last = (task / "syscall").read_text().split()[-1]
                if last == "running" or int(last, 16) in self.inside_patches:
                    return False
        return True

    def switch_off(self, names):
        """The other parts are switched on."""
        for name in self.off ^ (self.parts.keys() & names):
            for address, new in self.parts[name].items():
                os.pwrite(self.memory, new if name in names else self.originals[address], address)
            self.off ^= {name}
