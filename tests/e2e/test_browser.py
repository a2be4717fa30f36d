"""The HTML report in headless Chromium, and the Perfetto export in Perfetto's trace processor."""

import sys

import made_up
import pytest
from conftest import PROGRAMS, gpuwhy, report_of
from made_up import GIB, MIB
from readers.browser import CHROMIUM, chromium, open_page
from readers.trace_processor import TraceProcessor

pytest_plugins = ["fake.fixtures"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium, which `make test` installs")

# The height at which an area ends, as a share of its plot, a given share of the way across.
HEIGHT_AT = """(path, share) => {
    let y = 400;
    while (y > 0 && path.isPointInFill(new DOMPoint(2000 * share, y - 0.5))) y--;
    return 1 - y / 400;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def leak(tmp_path_factory):
    return made_up.training(tmp_path_factory.mktemp("browser") / "leak.gpuwhy")


@pytest.fixture
def show(browser, tmp_path):
    pages = []

    def open_report(recording, **options):
        assert gpuwhy("report", "-o", tmp_path / "report.html", recording).returncode == 0
        pages.append(open_page(browser, tmp_path / "report.html", **options))
        return pages[-1]

    yield open_report
    for page in pages:
        page.close()
        assert page.troubles == []


def leaked_bytes_drawn(page, share):
    panel = page.locator(".panel").first
    return panel.locator("path.blamed").evaluate(HEIGHT_AT, share) * float(panel.get_attribute("data-high"))


def test_without_scripts_the_page_is_whole_and_true(show, leak):
    page = show(leak, java_script_enabled=False)
    sections = [section.get_attribute("id") for section in page.locator("section").all()]
    assert [name for name in sections if name != "peaks"] == [
        "verdict",
        "timeline",
        "findings",
        "sites",
        "processes",
        "not-checked",
        "environment",
    ]
    verdict = page.inner_text("#verdict")
    assert all(
        text in verdict
        for text in ("train.py:41", made_up.LEAKING_LINE, report_of(leak)["findings"][0]["fix"].replace("`", ""))
    )
    titles = [title.split(" of ")[0] for title in page.locator(".legend h3").all_inner_texts()]
    assert titles == ["GPU 0 memory", "What grows", "Host memory", "GPU utilisation", "Launch rate", "CPU"]
    assert leaked_bytes_drawn(page, 0.5) == pytest.approx(124 * MIB, rel=0.05)
    assert page.locator("line.fit").count() == 1 and "train.py:41" in page.locator("#sites td").first.inner_text()


def test_pointing_gives_values_and_dragging_zooms(show, leak):
    page = show(leak)
    box = page.locator(".marks").bounding_box()

    def move(share):
        page.mouse.move(box["x"] + box["width"] * share, box["y"] + 50)

    move(0.5)
    value, unit = page.locator(".legend li", has_text="train.py:41").first.locator("output").inner_text().split()
    assert (float(value), unit) == (pytest.approx(124, abs=2), "MiB")
    page.mouse.down()
    move(1 - 1 / 120)
    page.mouse.up()
    assert page.locator(".times span").first.inner_text() == "16 s"
    assert leaked_bytes_drawn(page, 0.5) == pytest.approx(183 * MIB, rel=0.05)
    page.dblclick(".marks")
    assert leaked_bytes_drawn(page, 0.5) == pytest.approx(124 * MIB, rel=0.05)


def test_light_and_dark_and_a_narrow_screen(show, leak):
    page = show(leak, viewport={"width": 400, "height": 800})
    brightness = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page.evaluate(brightness) > 200 and page.evaluate("document.documentElement.scrollWidth") <= 400
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness) < 50


def test_hostile_text_stays_text(show, tmp_path):
    page = show(made_up.hostile(tmp_path / "hostile.gpuwhy"))
    assert page.title() == f"gpuwhy: {made_up.HOSTILE_SHOWN}"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    for section in ("verdict", "timeline", "findings", "sites", "processes", "not-checked", "environment"):
        assert made_up.HOSTILE_SHOWN in page.text_content(f"#{section}")


@pytest.mark.parametrize("make", [made_up.empty, made_up.one_sample])
def test_a_recording_with_next_to_nothing(show, tmp_path, make):
    page = show(make(tmp_path / "little.gpuwhy"))
    page.hover(".chart")
    assert "No problems found" in page.inner_text("#verdict") and "NaN" not in page.inner_html("main")


def test_a_month_of_64_noisy_processes_is_small(show, tmp_path):
    run = made_up.MadeUp(tmp_path / "month.gpuwhy", 30 * 86400)
    for device in range(8):
        run.add(
            "device", id=device, uuid=f"GPU-{device}", name="Made-up GPU", total_bytes=80 * GIB, compute_capability=90
        )
    for rank in range(64):
        process = run.process(f"rank {rank}", 100 + rank)
        for metric, device in (("host.footprint", -1), ("gpu.process_bytes", rank % 8)):
            run.series(metric, lambda time, rank=rank: GIB + hash((time, rank)) % GIB, process, device)
    page = show(run.close())
    assert (tmp_path / "report.html").stat().st_size < 2e6
    assert page.locator(".panel").count() == 9 and page.locator("#processes tr").count() == 65


@pytest.mark.usefixtures("gpu")
def test_failures_are_marked_and_ledgers_fill_their_bars(show, run):
    page = show(run(sys.executable, PROGRAMS / "gpu_memory" / "jobs.py", "leak_until_full").recording)
    bar = page.locator("#findings .bar")
    assert sum(part.bounding_box()["width"] for part in bar.locator("i").all()) == pytest.approx(
        bar.bounding_box()["width"], abs=4
    )
    assert page.inner_text(".mark.error b") == "gpu-oom"


def test_perfetto_reads_counters_and_findings(browser, tmp_path):
    recording, trace = made_up.hostile(tmp_path / "hostile.gpuwhy"), tmp_path / "trace.json"
    assert gpuwhy("export", "--format", "perfetto", "-o", trace, recording).returncode == 0
    processor = TraceProcessor(browser, trace.read_bytes())
    assert processor.query("SELECT name FROM stats WHERE severity != 'info' AND value > 0") == []
    counter = "FROM counter JOIN counter_track AS track ON track.id = track_id WHERE name GLOB 'GPU 0 gpu.used*'"
    assert processor.query(f"SELECT count(*), min(value), max(ts) {counter}") == [(300, 1028 * MIB, 29_900_000_000)]
    ((name, seconds, place),) = processor.query(
        "SELECT name, dur / 1e9, extract_arg(arg_set_id, 'args.where') FROM slice"
    )
    assert name == "gpu-leak/allocation" and seconds > 25 and place.startswith(made_up.HOSTILE.decode(errors="replace"))
