"""Measures the HTML report of a 30-day run of 64 processes: python3 bench/reports.py [RECORDING]"""

import importlib.util
import statistics
import sys
import tempfile
import time
from pathlib import Path

from recordings import BUILD, DAY, ROOT, Bench, cost_of

RUNS = 5
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def simulate(folder):
    recordings = folder / "recordings"
    recordings.mkdir()
    cost_of(Bench(folder).simulator, recordings, 1, 30 * DAY, 30 * 96, 64, 40, 40)
    return next(recordings.iterdir())


def seconds_to_open(browser, report):
    page = browser.new_page()
    start = time.monotonic()
    page.goto(report.as_uri())
    page.evaluate(PAINTED)
    seconds = time.monotonic() - start
    page.close()
    return seconds


def print_opening(report):
    if not importlib.util.find_spec("playwright"):
        print("opening: skipped, as it needs playwright; `make test` installs it in .deps/venv")
        return
    sys.path.append(str(ROOT / "tests"))
    from readers.browser import CHROMIUM, chromium

    if not CHROMIUM:
        print("opening: skipped, as it needs Chromium")
        return
    with chromium() as browser:
        times = [seconds_to_open(browser, report) for _ in range(RUNS)]
    print(f"opening: {statistics.median(times):.2f} s to the first paint after its script (median of {RUNS})")


def main():
    with tempfile.TemporaryDirectory(prefix="gpuwhy-bench-") as scratch:
        recording = sys.argv[1] if sys.argv[1:] else simulate(Path(scratch))
        report = Path(scratch) / "report.html"
        print(f"writing: {cost_of(BUILD / 'gpuwhy', 'report', '-o', report, recording)}")
        print(f"size:    {report.stat().st_size / 1e6:.2f} MB")
        print_opening(report)


if __name__ == "__main__":
    main()
