"""Changes a recording as if its job had been stopped early, had run on a slower machine, or had rested at its end."""

import sqlite3
from contextlib import closing, contextmanager

TIMES = {
    "clock": ["seconds"],
    "process": ["started", "ended"],
    "old_sample": ["time"],
    "new_sample": ["time"],
    "event": ["time"],
    "activity": ["from_time", "to_time", "seconds"],
}
SAMPLES = ("old_sample", "new_sample")


@contextmanager
def opened(path):
    with closing(sqlite3.connect(path)) as database, database:
        # What was announced belongs to the run as it was.
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'alert'").fetchone():
            database.execute("DELETE FROM alert")
        yield database


def duration(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT max(seconds) FROM clock").fetchone()[0]


def cut(path, time):
    """Leaves what had been written by that time."""
    with opened(path) as database:
        for statement in [
            "UPDATE clock SET seconds = :time",
            "DELETE FROM fact WHERE key = 'run.finished'",
            "DELETE FROM process WHERE started > :time",
            "UPDATE process SET ended = NULL, exit_code = -1, signal = 0 WHERE ended > :time",
            "DELETE FROM event WHERE time > :time",
            "DELETE FROM activity WHERE from_time >= :time",
            """UPDATE activity SET seconds = seconds * (:time - from_time) / (to_time - from_time), to_time = :time
               WHERE to_time > :time""",
            *(f"DELETE FROM {table} WHERE time > :time" for table in SAMPLES),
        ]:
            database.execute(statement, {"time": time})


def stretch(path, factor):
    """The same work takes this many times as long."""
    with opened(path) as database:
        for table, columns in TIMES.items():
            database.execute(f"UPDATE {table} SET {', '.join(f'{c} = {c} * :by' for c in columns)}", {"by": factor})
        for table in SAMPLES:
            database.execute(
                f"""UPDATE {table} SET value = value * :by, low = low * :by, high = high * :by
                    WHERE series IN (SELECT id FROM series WHERE metric LIKE '%seconds')""",
                {"by": factor},
            )


def rest(path, seconds):
    """The first process sleeps for this long after its last work, with all that it holds, and then exits as it did."""
    with opened(path) as database:
        (last,) = database.execute(
            """SELECT max(to_time) FROM activity WHERE process = 1 AND is_main
               AND stack IN (SELECT stack.id FROM stack JOIN frame ON frame.id = stack.frame WHERE is_user)"""
        ).fetchone()
        values = {"last": last or duration(path), "rest": seconds}
        # The last of the work is counted a moment after it was done.
        for table in SAMPLES:
            database.execute(
                f"""UPDATE {table} SET time = :last - (:last + 1 - time) * 1e-6 WHERE time BETWEEN :last AND :last + 1
                AND series IN (SELECT id FROM series WHERE metric IN ('gpu.launches', 'gpu.copies', 'loop.turns'))""",
                values,
            )
        database.execute("UPDATE activity SET to_time = :last WHERE from_time < :last AND to_time > :last", values)
        database.execute(
            "UPDATE activity SET from_time = from_time + :rest, to_time = to_time + :rest WHERE from_time >= :last",
            values,
        )
        for table, columns in TIMES.items():
            for column in columns if table != "activity" else []:
                database.execute(f"UPDATE {table} SET {column} = {column} + :rest WHERE {column} >= :last", values)
        database.execute(
            """INSERT INTO activity (process, thread, stack, is_main, state, call, object, peer, from_time, to_time,
                                     seconds)
               SELECT id, pid, 0, 1, 'sleeping', 'clock_nanosleep', 'timer', 0, :last, :last + :rest, :rest
               FROM process WHERE id = 1""",
            values,
        )
