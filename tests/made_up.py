"""Made-up recordings, written with SQL, for testing what is printed about a run without waiting for one."""

import random
import sqlite3

from conftest import gpuwhy

MIB = 1 << 20
GIB = 1 << 30
STARTED = 1_700_000_000
TABLES = "clock fact device process frame packed_stack site series old_sample new_sample event holding activity".split()
LEAKING_LINE = "kept.append(model(batch))"


class MadeUp:
    """Starts from a real recording, emptied, so that the tables are the program's own."""

    def __init__(self, path, seconds):
        assert gpuwhy("run", "-q", "-o", path, "--", "true").returncode == 0
        self.path, self.seconds, self.database = path, seconds, sqlite3.connect(path)
        for table in TABLES:
            self.database.execute(f"DELETE FROM {table}")
        self.add("clock", seconds=seconds)

    def add(self, table, **row):
        """Bytes are stored as text, so that they can be invalid UTF-8."""
        marks = ", ".join("CAST(? AS TEXT)" if isinstance(value, bytes) else "?" for value in row.values())
        return self.database.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()]
        ).lastrowid

    def facts(self, facts):
        for key, value in facts.items():
            self.add("fact", process=0, key=key, value=value)

    def process(self, name, pid, **fields):
        usual = {
            "parent": 0,
            "in_job": 1,
            "hooked": 1,
            "started": 0,
            "ended": self.seconds,
            "exit_code": 0,
            "signal": 0,
        }
        return self.add("process", **{"name": name, "pid": pid, "command": name, **usual, **fields})

    def site(self, process, kind, device, pool=None, **frame):
        frame = self.add("frame", is_python=1, is_user=1, address=0, **frame)
        self.add("packed_stack", id=frame, frames=f"[{frame}]")
        return self.add("site", process=process, device=device, stack=frame, kind=kind, pool=pool, in_backward=0)

    def series(self, metric, value_at, process=0, device=-1, site=0):
        series = self.add("series", process=process, site=site, device=device, metric=metric)
        count = int(min(self.seconds * 10, 300))
        times = [self.seconds * i / count for i in range(count)] or [0]
        samples = [(series, time, value_at(time)) for time in times]
        self.database.executemany("INSERT INTO old_sample (series, time, value) VALUES (?, ?, ?)", samples)

    def close(self):
        self.database.commit()
        self.database.close()
        return self.path


def training(
    path,
    *,
    leak=8 * MIB,
    seconds=30,
    launches=100,
    line=41,
    file="/work/train.py",
    source=LEAKING_LINE,
    function="step",
    name="train.py",
    facts=None,
    exit_code=0,
    on_gpu=True,
):
    """A job on one GPU whose `source` line keeps `leak` bytes a second, beside 256 MiB of weights."""
    run = MadeUp(path, seconds)
    run.facts(
        {
            "run.command": "python train.py",
            "run.directory": "/work",
            "run.started": STARTED,
            "run.finished": 1,
            "nvml.state": "ok",
            "host.limit": 64 * GIB,
            **(facts or {}),
        }
    )
    job = run.process(name, 4121, exit_code=exit_code)
    noise = random.Random(1)
    run.series("host.resident", lambda _: GIB, job)
    run.series("host.footprint", lambda _: GIB, job)
    run.series("cpu.seconds", lambda time: time, job)
    if not on_gpu:
        return run.close()

    def kept(time):
        return 4 * MIB + int(leak * time)

    run.add("device", id=0, uuid="GPU-0", name="Made-up GPU", total_bytes=16 * GIB, compute_capability=90)
    weights = run.site(job, "allocation", 0, file=file, line=line - 30, function="load", source="model = load()")
    outputs = run.site(job, "allocation", 0, file=file, line=line, function=function, source=source)
    for site, size in ((weights, lambda _: 256 * MIB), (outputs, kept)):
        run.series("site.bytes", size, job, 0, site)
        for metric in ("site.count", "site.created"):
            run.series(metric, lambda time, size=size: size(time) // (MIB // 16), job, 0, site)
    run.series("gpu.driver_bytes", lambda time: 256 * MIB + kept(time), job, 0)
    run.series("gpu.process_bytes", lambda time: 768 * MIB + kept(time), job, 0)
    run.series("gpu.used", lambda time: 1024 * MIB + kept(time), device=0)
    run.series("gpu.utilization", lambda _: noise.uniform(0.85, 0.95), device=0)
    run.series("gpu.launches", lambda time: int(launches * time) + 1, job)
    return run.close()


def empty(path):
    return MadeUp(path, 0).close()


def one_sample(path):
    return training(path, seconds=0)


# Markup, quotes, a formula, control codes, a bidi control, invalid UTF-8, other scripts, and an imitation of an alarm.
HOSTILE = (
    "=1+1 </title></script><img src=x onerror=alert(1)> \"q\" 'q' ``` | **b** [l](u) @me "
    "\x1b[31m\r\n# h\u202e 模型 error[crash] ".encode()
    + b"\xff\xc0"
)
# The same, as the formats for people show it.
HOSTILE_SHOWN = HOSTILE[:-2].decode().translate({27: "\\x1b", 13: "\\r", 10: "\\n", 0x202E: "\\u202e"}) + "\\xff\\xc0"


def hostile(path):
    facts = dict.fromkeys(
        ["run.command", "run.label", "env.package.x", b"env.variable." + HOSTILE, b"not_checked." + HOSTILE], HOSTILE
    )
    return training(path, file=HOSTILE, source=HOSTILE, function=HOSTILE, name=HOSTILE + b"!", facts=facts)
