"""Reads a recording's tables, for tests of what is captured and not of what is concluded from it."""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

HOST_KINDS = {"heap", "python-objects", "python-arena", "mapping", "shared-memory", "descriptor", "process", "thread"}


class Recorded:
    def __init__(self, path):
        self.path = path

    def rows(self, query, *values):
        with closing(sqlite3.connect(f"file:{self.path}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            return database.execute(query, values).fetchall()

    def facts(self):
        return {row["key"]: row["value"] for row in self.rows("SELECT * FROM fact")}

    def events(self, kind):
        return self.rows("SELECT * FROM event WHERE kind = ? ORDER BY time, id", kind)

    def _last(self, where, *values):
        query = f"SELECT value, max(time) FROM series JOIN sample ON series = id WHERE {where} GROUP BY id"
        return sum(row["value"] for row in self.rows(query, *values))

    def last(self, metric, device=None):
        """The metric's last value, added up over the processes."""
        return self._last("metric = ? AND ifnull(? = device, 1)", metric, device)

    def line_of(self, stack, source):
        """The innermost line of this file in the stack."""
        query = (
            "SELECT line FROM stack JOIN frame ON frame = frame.id WHERE stack.id = ? AND file LIKE ? ORDER BY depth"
        )
        rows = self.rows(query, stack, f"%{Path(source).name}")
        return rows[0]["line"] if rows else None

    def live(self, source, device=None):
        """{(kind, line): (count, bytes)} for what was left on the GPU at the end."""
        counts, sizes = Counter(), Counter()
        for site in self.rows("SELECT * FROM site WHERE ifnull(? = device, 1)", device):
            if site["kind"] not in HOST_KINDS:
                key = site["kind"], self.line_of(site["stack"], source)
                counts[key] += self._last("site = ? AND metric = 'site.count'", site["id"])
                sizes[key] += self._last("site = ? AND metric = 'site.bytes'", site["id"])
        return {key: (counts[key], sizes[key]) for key in counts if counts[key] or sizes[key]}


def marked_objects(source):
    """What Recorded.live should give, from lines that end in a comment of `KIND BYTES` or `KIND BYTES xCOUNT`."""
    mark = re.compile(r"(?://|#) ([a-z-]+) (\d+)(?: x(\d+))?$")
    matches = ((number, mark.search(line)) for number, line in enumerate(Path(source).read_text().splitlines(), 1))
    return {(found[1], number): (int(found[3] or 1), int(found[2])) for number, found in matches if found}
