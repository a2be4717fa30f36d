"""`gpuwhy report` as text, JSON and Markdown, its output files, and `gpuwhy explain`."""

import json
import os
import re
import resource
import sys
import unicodedata
from html.parser import HTMLParser

import cmarkgfm
import jsonschema
import made_up
import pexpect
import pytest
from conftest import FIXTURES, GPUWHY, ROOT, gpuwhy, report_of, unpacked

SCHEMA = json.loads((ROOT / "docs" / "report.schema.json").read_text())
CAUSES = {
    rule["if"]["properties"]["id"]["const"]: rule["then"]["properties"]["cause"]["enum"]
    for rule in SCHEMA["$defs"]["finding"]["allOf"]
}
FORMATS = ["text", "json", "markdown", "html"]
ALARM = re.compile(r"(?:warning|error)\[([a-z-]+)\]")


@pytest.fixture(scope="module")
def leak(tmp_path_factory):
    return made_up.training(tmp_path_factory.mktemp("report") / "leak.gpuwhy")


def printed(*arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LC_ALL", "LC_CTYPE")}
    done = gpuwhy(*arguments, env={**environment, "LANG": "C.UTF-8", **variables}, encoding="utf-8", errors="strict")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def on_terminal(*arguments, columns=80, **variables):
    environment = {"TERM": "xterm", "LANG": "C.UTF-8", **variables}
    child = pexpect.spawn(GPUWHY, [*map(str, arguments)], env=environment, dimensions=(24, columns), encoding="utf-8")
    return child.read().replace("\r\n", "\n")


def width_of(line):
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in line)


class Rendered(HTMLParser):
    """Markdown as GitHub's own parser reads it, with raw HTML let through."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, cmarkgfm.Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_text_gives_the_place_the_line_the_evidence_and_the_fix(leak):
    text, (finding,) = printed("report", leak), report_of(leak)["findings"]
    assert text.startswith(f"warning[gpu-leak]: {finding['summary']}\n  --> train.py:41 in step (pid 4121, GPU 0)\n")
    assert f"   41 | {made_up.LEAKING_LINE}\n" in text
    assert all(sentence in text for sentence in [*finding["details"], finding["fix"]])
    assert "gpuwhy: 1 warning; the job exited with status 0 after 30 s" in text


def test_a_clean_run_is_a_few_lines(tmp_path):
    text = printed("report", made_up.training(tmp_path / "clean.gpuwhy", leak=0))
    assert text.startswith("gpuwhy: no problems found; the job exited with status 0")
    assert "GPU 0: 1.00 GiB of 16 GiB" in text and "host: 1 GiB" in text and "checked:" in text
    assert len(text.splitlines()) <= 10


def test_a_job_that_failed_is_not_said_to_have_no_problems(tmp_path):
    recording = made_up.training(tmp_path / "failed.gpuwhy", leak=0, exit_code=3)
    for name in ("text", "markdown", "html"):
        text = printed("report", "--format", name, recording)
        assert "explains the failure" in text and "status 3" in text and "no problems" not in text.lower()


def test_gaps_with_one_reason_share_a_line(tmp_path):
    facts = {f"not_checked.thing {number}": "it is static" for number in range(5)}
    recording = made_up.training(tmp_path / "gaps.gpuwhy", facts=facts)
    assert "thing 0, thing 1, thing 2 and 2 more: it is static\n" in printed("report", recording)
    assert sum(gap["why"] == "it is static" for gap in report_of(recording)["not_checked"]) == 5


def test_colour_is_only_for_a_terminal_that_wants_it(leak):
    assert "\x1b[1;33mwarning[gpu-leak]" in on_terminal("report", leak)
    assert "\x1b" not in on_terminal("report", leak, NO_COLOR="1") + on_terminal("report", leak, TERM="dumb") + printed(
        "report", leak
    )


@pytest.mark.parametrize("columns", [40, 61, 100])
def test_text_fits_the_width(tmp_path, columns):
    recording = made_up.training(tmp_path / "wide.gpuwhy", source="名前 = " * 60)
    text = on_terminal("report", recording, columns=columns, NO_COLOR="1")
    assert columns - 12 < max(map(width_of, text.splitlines())) <= columns
    assert report_of(recording)["findings"][0]["fix"] in " ".join(text.split())


def test_the_chart_rises_with_the_leak_and_falls_back_to_ascii(leak):
    rows = [line.split("│")[1] for line in printed("report", leak).splitlines() if "│" in line]
    heights = [sum(" ▁▂▃▄▅▆▇█".index(block) for block in column) for column in zip(*rows)]
    assert heights == sorted(heights) and (heights[0], heights[-1]) == (1, 24)
    plain = printed("report", leak, LANG="C")
    assert plain.isascii() and "####" in plain


def test_json_is_the_contract(leak):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    report = report_of("--why-not", leak)
    jsonschema.validate(report, SCHEMA)
    (finding,) = report["findings"]
    assert [finding["where"][key] for key in ("file", "line", "function", "pid")] == [
        "/work/train.py",
        41,
        "step",
        4121,
    ]
    assert finding["evidence"]["bytes_per_second"] == pytest.approx(8 * made_up.MIB, rel=0.02)
    assert set(report) == set(SCHEMA["properties"]) and set(finding) == set(SCHEMA["$defs"]["finding"]["properties"])


@pytest.mark.parametrize("packed", sorted(FIXTURES.rglob("*.gpuwhy.xz")), ids=lambda path: path.stem)
def test_real_recordings_say_the_same_in_every_format(tmp_path, packed):
    recording = unpacked(str(packed.relative_to(FIXTURES)).removesuffix(".gpuwhy.xz"), tmp_path)
    report = report_of("--why-not", recording)
    jsonschema.Draft202012Validator(SCHEMA).validate(report)
    alarms = [finding["id"] for finding in report["findings"] if finding["severity"] != "note"]
    assert ALARM.findall(printed("report", recording)) == alarms
    for name in ("markdown", "html"):
        assert set(ALARM.findall(printed("report", "--format", name, recording))) == set(alarms)


@pytest.mark.parametrize("make", [made_up.empty, made_up.one_sample])
def test_a_recording_with_next_to_nothing_gives_a_valid_report(tmp_path, make):
    recording = make(tmp_path / "little.gpuwhy")
    jsonschema.validate(report_of(recording), SCHEMA)
    for name in FORMATS:
        text = printed("report", "--format", name, recording).split("<script>")[0]
        assert not ALARM.search(text) and not re.search(r"\b(nan|inf)\b|\(null\)", text)


def test_hostile_text_stays_text(tmp_path, leak):
    recording = made_up.hostile(tmp_path / "hostile.gpuwhy")
    for text in (printed("report", recording), printed("compare", recording, leak)):
        assert made_up.HOSTILE_SHOWN.replace("error[", "error [") in text
        assert set(ALARM.findall(text)) <= {"gpu-leak"} and not re.search("[\0-\t\v-\x1f\u202e]", text)
    assert report_of(recording)["findings"][0]["where"]["source"] == made_up.HOSTILE.decode(errors="replace")
    for arguments in (["report", recording], ["compare", recording, leak]):
        page = Rendered(printed(*arguments, "--format", "markdown"))
        assert made_up.HOSTILE_SHOWN in page.texts
        assert not {"img", "a", "h1", "script"} & set(page.tags) and "b" not in page.texts


def test_a_real_program_with_hostile_names_is_reported(tmp_path, run):
    script = tmp_path / os.fsdecode(b"<b>\x1b[2J'\"\xff error[crash].py")
    script.write_text("raise SystemExit(4)\n")
    done = run(sys.executable, script, flags=["--label", "=cmd|'x'"])
    assert done.status == 4 and "\x1b" not in done.stderr and not ALARM.search(done.stderr)
    jsonschema.validate(done.report, SCHEMA)
    page = printed("report", "--format", "html", done.recording)
    assert "&#60;b&#62;" in page and "\x1b" not in page


def test_markdown_folds_the_environment_and_leaves_out_who_and_where(tmp_path, leak):
    facts = {
        "run.home": "/home/ada",
        "run.user": "ada",
        "run.host": "gpu7.lab.example",
        "run.command": "python /home/ada/a.py --out /scratch/ada/gpu7 --optimizer adam",
        "env.variable.MASTER_ADDR": "head.lab.example",
        "env.package.torch": "2.11",
    }
    recording = made_up.training(tmp_path / "private.gpuwhy", file="/home/ada/train.py", facts=facts)
    text = printed("report", "--format", "markdown", recording)
    assert "python ~/a.py --out /scratch/<user>/<host> --optimizer adam" in text and "~/train.py:41" in text
    assert "2.11" in text.split("<details><summary>Environment")[1]
    for command in (["report"], ["report", leak], ["compare", leak]):
        assert not re.search(r"\bada\b|gpu7|lab\.example", printed(*command, recording, "--format", "markdown"))


@pytest.mark.parametrize("name", FORMATS)
def test_a_folder_of_ranks_is_printed_in_every_format(tmp_path, name):
    for rank in range(3):
        made_up.training(
            tmp_path / f"{rank}.gpuwhy",
            leak=made_up.MIB * 8 * (rank > 0),
            facts={"run.rank": rank, "run.world_size": 3, "run.host": "node"},
        )
    text = printed("report", "--format", name, tmp_path)
    assert "1-2" in text and made_up.LEAKING_LINE in text
    if name == "json":
        jsonschema.validate(json.loads(text), SCHEMA)


def test_the_ending_of_the_output_chooses_the_format(tmp_path, leak):
    for ending, start in [("html", "<!DOCTYPE"), ("json", "{"), ("md", "## gpuwhy"), ("log", "warning[")]:
        assert printed("report", "-o", tmp_path / f"out.{ending}", leak) == ""
        assert (tmp_path / f"out.{ending}").read_text().startswith(start)


def test_naming_standard_output_keeps_what_a_log_already_holds(tmp_path, leak):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as stream:
        assert gpuwhy("report", "-o", "/dev/stdout", leak, capture_output=False, stdout=stream).returncode == 0
    assert log.read_text().startswith("earlier\nwarning[")


WRITERS = [["report", "--format", "html"], ["export", "--format", "csv"], ["export", "--format", "perfetto"]]


@pytest.mark.parametrize("command", WRITERS)
def test_a_recording_is_never_written_over(tmp_path, leak, command):
    renamed, link = tmp_path / "renamed", tmp_path / "link"
    renamed.write_bytes(leak.read_bytes())
    link.symlink_to(renamed)
    for target in (leak, renamed, link):
        done = gpuwhy(*command, "-o", target, leak)
        assert done.returncode == 2 and "is a recording" in done.stderr
    assert renamed.read_bytes() == leak.read_bytes() and report_of(leak)["findings"]


@pytest.mark.parametrize("command", WRITERS)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, leak, command):
    output = tmp_path / "out"
    output.write_text("old")
    done = gpuwhy(
        *command, "-o", output, leak, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    )
    assert done.returncode == 2 and f"cannot write {output}" in done.stderr
    assert [*tmp_path.iterdir()] == [output] and output.read_text() == "old"
    assert "No space left" in gpuwhy(*command, "-o", "/dev/full", leak).stderr


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ("report", "name a recording"),
        ("report missing.gpuwhy", "missing.gpuwhy"),
        ("report --format pdf LEAK", "'pdf'"),
        ("report --from x LEAK", "--from"),
        ("report --from 9 --to 3 LEAK", "earlier"),
        ("report --from 31 LEAK", "past the end"),
        ("report -o no/such/folder LEAK", "No such file"),
        ("report --bogus LEAK", "--bogus"),
        ("compare LEAK", "two recordings"),
        ("compare LEAK missing.gpuwhy", "missing.gpuwhy"),
        ("compare --format html LEAK LEAK", "'html'"),
        ("compare" + " LEAK" * 101, "at most 100"),
        ("export -o out LEAK", "--format"),
        ("export --format csv LEAK", "-o"),
        ("export --format xls -o out LEAK", "'xls'"),
        ("export --format csv -o out LEAK LEAK", "one recording"),
        ("explain gpu-leek", "gpu-leak"),
        ("explain ../README", "no finding"),
        ("explain gpu-leak/steam", "stream"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_call_gets_one_line(tmp_path, leak, arguments, complaint):
    done = gpuwhy(*(leak if word == "LEAK" else word for word in arguments.split()), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and complaint in done.stderr
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("finding", CAUSES)
def test_explain_prints_the_page_of_each_finding_and_cause(finding):
    page = (ROOT / "src" / "rules" / finding / f"{finding}.md").read_text()
    assert printed("explain", finding) == page and finding in printed("explain")
    for cause in set(CAUSES[finding]) - {"unknown"}:
        title, section = printed("explain", f"{finding}/{cause}").split("\n", 1)
        assert page.startswith(title) and section in page
        assert re.findall(r"^### `?([a-z-]+)", section, re.MULTILINE) == [cause]


def test_explain_fills_a_terminal_and_loses_no_word():
    shown, page = (
        on_terminal("explain", "gpu-leak/stream", columns=50, NO_COLOR="1"),
        printed("explain", "gpu-leak/stream"),
    )
    assert shown.split() == [word for word in page.split() if not word.startswith(("#", "```"))]
    assert all(len(line) <= 50 for line in shown.splitlines() if not line.startswith(("    ", "|")))
