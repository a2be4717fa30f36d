# needs: numpy pandas
# expect: host-leak/*
# also: gpu-unused gpu-starved
# kept-by: \bhandlers\b|_handlerList
# why: Each run adds a handler to a shared logger and never removes it, and the handler keeps that run's report with
# why: its table.
import logging
import time

import numpy as np
import pandas as pd

log = logging.getLogger("qa.station")
log.setLevel(logging.INFO)
log.propagate = False


class ReportHandler(logging.Handler):
    def __init__(self, report):
        super().__init__()
        self.report = report

    def emit(self, record):
        if record.unit == self.report.unit:
            self.report.notes.append(record.getMessage())


class Report:
    def __init__(self, unit):
        self.unit, self.notes, self.readings = unit, [], None


class Station:
    def __init__(self):
        self.rng = np.random.default_rng(3)
        self.golden = pd.DataFrame(self.rng.standard_normal((2_000_000, 8)))
        self.spread = self.golden.std()
        self.verdicts = {}

    def check(self, unit):
        report = Report(unit)
        log.addHandler(ReportHandler(report))  # CAUSE
        report.readings = pd.DataFrame(self.rng.standard_normal((40_000, 8)))  # CAUSE
        drift = (report.readings.rolling(50).std().mean() - self.spread).abs().max()
        log.info("drift %.4f", drift, extra={"unit": unit})
        self.verdicts[unit] = (bool(drift < 0.02), "; ".join(report.notes))


def main():
    station = Station()
    start, unit = time.monotonic(), 0
    while time.monotonic() - start < 12:
        station.check(unit)
        unit += 1
        time.sleep(max(0, start + unit / 15 - time.monotonic()))
    print("units", unit, "passed", sum(ok for ok, _ in station.verdicts.values()))


if __name__ == "__main__":
    main()
