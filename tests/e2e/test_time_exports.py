"""Steps and their time for speedscope, Perfetto, Prometheus and the browser."""

import http.client
import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing, suppress

import altered
import pytest
from conftest import PROGRAMS, gpuwhy, marked_lines, report_of, unpacked
from made_up import HOSTILE
from readers.browser import CHROMIUM, chromium, open_page
from recorded import Recorded
from watched import wait_until, watched

pytest_plugins = ["fake.fixtures"]

ON_GPU = PROGRAMS / "time" / "on_gpu.py"
(LOOP,), (PAUSES,), (WAITS,) = (marked_lines(ON_GPU, mark) for mark in ("LOOP", "PAUSES", "WAITS"))


def exported(name, recording):
    done = gpuwhy("export", "--format", name, "-o", "-", recording, encoding="utf-8", errors="strict")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout, parse_constant=pytest.fail)


def hostile(folder):
    recording = unpacked("time/pauses", folder)
    with altered.opened(recording) as database:
        text = "CAST(:text AS TEXT)"
        database.execute(f"UPDATE frame SET file = {text}, function = {text}, source = {text}", {"text": HOSTILE})
        database.execute(f"UPDATE process SET name = {text}", {"text": HOSTILE})
    return recording


def test_speedscope_has_each_line_with_its_seconds(tmp_path):
    file = exported("speedscope", unpacked("time/pauses", tmp_path))
    frames, profile = file["shared"]["frames"], file["profiles"][0]
    assert (profile["type"], profile["unit"]) == ("sampled", "seconds") and "on_gpu.py" in profile["name"]

    def seconds_under(line):
        samples = zip(profile["samples"], profile["weights"])
        return sum(weight for sample, weight in samples if frames[sample[0]].get("line") == line)

    assert seconds_under(PAUSES) == pytest.approx(120 * 0.11, rel=0.1)
    assert seconds_under(WAITS) == pytest.approx(120 * 0.047, rel=0.1)


@pytest.mark.parametrize("name", ["time/nccl_slow_rank", "time/optax_update_outside_jit", "stalls/slow_loader"])
def test_speedscope_has_a_whole_profile_for_each_thread(tmp_path, name):
    recording = unpacked(name, tmp_path)
    file = exported("speedscope", recording)
    threads = Recorded(recording).rows("SELECT sum(seconds) FROM activity GROUP BY process, thread")
    assert sorted(profile["endValue"] for profile in file["profiles"]) == pytest.approx(sorted(s for (s,) in threads))
    for profile in file["profiles"]:
        assert len(profile["samples"]) == len(profile["weights"])
        assert sum(profile["weights"]) == pytest.approx(profile["endValue"] - profile["startValue"])
        assert all(
            sample and 0 <= min(sample) <= max(sample) < len(file["shared"]["frames"]) for sample in profile["samples"]
        )


def test_the_jobs_text_stays_a_string_in_the_exports(tmp_path):
    recording = hostile(tmp_path)
    file = exported("speedscope", recording)
    assert "<img src=x" in file["profiles"][0]["name"]
    assert any("<img src=x" in frame["name"] for frame in file["shared"]["frames"])
    assert any(event["name"].startswith("steps at ") for event in exported("perfetto", recording)["traceEvents"])


def test_perfetto_has_the_steps_and_their_time(tmp_path):
    events = exported("perfetto", unpacked("time/history", tmp_path))["traceEvents"]

    def counter(name):
        named = [event for event in events if event["name"] == f"{name} at on_gpu.py:{LOOP}"]
        assert {event["ph"] for event in named} == {"C"}
        return [value for event in sorted(named, key=lambda event: event["ts"]) for value in event["args"].values()]

    steps, seconds = counter("steps"), counter("step seconds")
    assert steps == sorted(steps) and steps[-1] == 240
    # A value is for a few steps, which are counted to a tenth of a second.
    assert sum(seconds[:3]) / 3 == pytest.approx(0.054, rel=0.15)
    assert sum(seconds[-8:]) / 8 == pytest.approx(0.16, rel=0.15)


def test_prometheus_has_the_steps_and_their_time(gpu, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    job = shutil.copy(ON_GPU, tmp_path / 'a"} 1\n#.py')

    def page_after(steps):
        with suppress(ConnectionError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as server:
            server.request("GET", "/metrics")
            page = server.getresponse().read().decode()
            return value_of(page, "steps_total") > steps and page
        return None

    def value_of(page, name):
        found = re.search(rf'^gpuwhy_process_{name}\{{pid="\d+",process="a\\"\}} 1\\+n#\.py"\}} (\S+)$', page, re.M)
        return float(found[1]) if found else 0

    with watched(tmp_path / "run.gpuwhy", sys.executable, job, "busy", flags=["--metrics", port]):
        first = wait_until(lambda: page_after(40))
        page = wait_until(lambda: page_after(value_of(first, "steps_total")))
    # No step is shorter than its kernel, but a loaded machine may lengthen it and blur its time.
    assert value_of(page, "step_seconds") > 0.047 / 2
    assert "# TYPE gpuwhy_process_steps_total counter" in page and "# TYPE gpuwhy_process_step_seconds gauge" in page
    if shutil.which("promtool"):
        subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium, which `make test` installs")
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    pages = []

    def open_report(recording):
        assert gpuwhy("report", "-o", tmp_path / "report.html", recording).returncode == 0
        pages.append(open_page(browser, tmp_path / "report.html"))
        return pages[-1]

    yield open_report
    for page in pages:
        page.close()
        assert page.troubles == []


def test_the_timeline_shows_the_step_time_under_the_pointer(show, tmp_path):
    page = show(unpacked("time/pauses", tmp_path))
    panel = page.locator(".panel", has_text="Step time")
    panel.scroll_into_view_if_needed()
    box = panel.locator(".plot").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    value, unit = panel.locator("output").inner_text().split()
    assert (float(value), unit) == (pytest.approx(157, rel=0.2), "ms")


def test_the_flame_graph_is_as_wide_as_the_time(show, tmp_path):
    recording = unpacked("time/pauses", tmp_path)
    page, time = show(recording), report_of(recording)["time"]
    assert page.text_content("#time h2") == f"An average step of {1000 * time['step_seconds']:.0f} ms"
    whole = page.locator(".flame").bounding_box()["width"]
    for part in time["parts"]:
        bar = page.locator(".flame p.own", has_text=f"on_gpu.py:{part['where']['line']}")
        assert bar.bounding_box()["width"] / whole == pytest.approx(part["share"], abs=0.01)
        assert part["where"]["source"].strip() in bar.get_attribute("title")


def test_in_a_deep_flame_graph_each_call_lies_within_its_caller(show, tmp_path):
    page = show(unpacked("time/tiny_policy_steps", tmp_path))
    overhangs = page.locator(".flame div").evaluate_all(
        "all => all.map(one => one.getBoundingClientRect().right - one.parentElement.getBoundingClientRect().right)"
    )
    assert len(overhangs) > 20 and max(overhangs) < 1


def test_the_jobs_text_is_inert_in_the_flame_graph(show, tmp_path):
    page = show(hostile(tmp_path))
    bar = page.locator(".flame p").first
    assert "<img src=x onerror=alert(1)>" in bar.text_content() and '"q"' in bar.get_attribute("title")
    assert page.locator("img").count() == 0
