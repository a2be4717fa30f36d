"""crash/exception: the first Python exception, in whichever process or thread, and those that are no failure."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import cmarkgfm
import jsonschema
import pytest
from conftest import GPUWHY, PROGRAMS, ROOT, VERSIONS, alarms_of, gpuwhy, marked_lines, needed_python, report_of

FAILURES = PROGRAMS / "failures"
RAISES = FAILURES / "raises.py"
SCHEMA = json.loads((ROOT / "docs" / "report.schema.json").read_text())
# Up to 3.12 C prints a traceback, and from 3.13 Python does.
PRINTERS = ["3.11", "3.14"]


def assert_at(place, source, mark="CAUSE"):
    assert (Path(place["where"]["file"]).name, [place["where"]["line"]]) == (source.name, marked_lines(source, mark))


def assert_bad_batch(finding, source=RAISES):
    assert (finding["evidence"]["exception"], finding["evidence"]["message"]) == ("ValueError", "bad batch")
    assert_at(finding, source)


def run_both(run, tmp_path, *command):
    """Records the command, after checking that it prints and ends as it does bare."""
    bare = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    done = run(*command, flags=["-q"])
    assert (done.status, done.stdout) == (bare.returncode, bare.stdout)
    assert done.stderr.partition("error[crash]")[0].rstrip("\n") == bare.stderr.rstrip("\n")
    return done


@pytest.mark.parametrize("version", VERSIONS)
def test_uncaught_exception_among_like_ones(run, version):
    done = run(needed_python(version), RAISES, "among_others")
    if version == "3.8":
        assert done.alarms == []
        return
    finding = done.only_alarm("crash/exception")
    assert_bad_batch(finding)
    assert (finding["severity"], finding["related"]) == ("error", [])


@pytest.mark.parametrize("version", VERSIONS)
def test_handled_exceptions_are_nothing_and_the_hook_is_the_jobs(run, tmp_path, version):
    done = run_both(run, tmp_path, needed_python(version), RAISES, "handled")
    assert done.stderr.endswith("True\n")
    assert done.report["findings"] == []


@pytest.mark.parametrize("version", PRINTERS)
@pytest.mark.parametrize(
    "scenario", ["terse_hook", "hook_logs_to_a_file", "hook_fails", "hook_exits_at_once", "deep", "thread_then_status"]
)
def test_however_it_is_printed(run, tmp_path, version, scenario):
    assert_bad_batch(run_both(run, tmp_path, needed_python(version), RAISES, scenario).only_alarm("crash/exception"))


def test_what_was_being_handled_is_shown_and_a_lone_traceback_is_not_repeated(run):
    done = run(sys.executable, RAISES, "chained", env={"FORCE_COLOR": 1})
    finding = done.only_alarm("crash/exception")
    assert_bad_batch(finding)
    assert_at(finding["related"][0], RAISES, "EARLIER")
    assert finding["fix"].startswith("start with the `KeyError` that came first")
    assert "from:" not in done.stderr
    jsonschema.validate(done.report, SCHEMA)


@pytest.mark.parametrize("version", PRINTERS)
def test_syntax_error(run, tmp_path, version):
    (tmp_path / "job.py").write_text("import os\nx = = 1\n")
    finding = run(needed_python(version), "job.py").only_alarm("crash/exception")
    assert (finding["evidence"]["exception"], finding["where"]["line"]) == ("SyntaxError", 2)


@pytest.mark.parametrize(
    "version, scenario",
    [(version, "forked") for version in VERSIONS]
    + [("3.12", "spawned"), ("3.9", "pool"), ("3.15", "pool"), ("3.10", "executor"), ("3.13", "executor")],
)
def test_a_worker_has_its_own_line(run, version, scenario):
    done = run(needed_python(version), RAISES, scenario)
    finding = done.only_alarm("crash/exception")
    assert_bad_batch(finding)
    assert not done.stdout or finding["where"]["pid"] == int(done.stdout)


def test_a_data_loaders_worker_has_its_own_line(run):
    finding = run(needed_python("full"), FAILURES / "loader.py").only_alarm("crash/exception")
    assert finding["evidence"]["exception"] == "ZeroDivisionError"
    assert_at(finding, FAILURES / "loader.py")
    assert_at(finding["related"][0], FAILURES / "loader.py", "AGAIN")


def test_one_rank_of_four_is_the_only_alarm(run):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=4", "--master-addr=127.0.0.1", f"--master-port={port}"]
    done = run(needed_python("full"), *torchrun, FAILURES / "ranks.py", env={"GLOO_SOCKET_IFNAME": "lo"})
    finding = done.only_alarm("crash/exception")
    assert_bad_batch(finding, FAILURES / "ranks.py")
    assert "rank 2" in finding["summary"]


def test_a_rank_that_lost_its_peer_is_folded_in_across_recordings(tmp_path):
    ranks = []
    for rank, end in enumerate(socket.socketpair()):
        environment = os.environ | {"SLURM_JOB_ID": "42", "SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": "2"}
        job = [sys.executable, FAILURES / "peers.py", str(rank), str(end.fileno())]
        command = [GPUWHY, "run", "-o", tmp_path / "rank%r.gpuwhy", "--", *job]
        with end:
            ranks.append(subprocess.Popen(command, env=environment, pass_fds=[end.fileno()]))
    assert [rank.wait() for rank in ranks] == [1, 1]
    (finding,) = alarms_of(report_of(tmp_path))
    assert_bad_batch(finding, FAILURES / "peers.py")
    assert finding["ranks"] == "1"
    assert [place["label"] for place in finding["related"]] == ["rank 0 then failed for want of it"]


def test_a_check_that_failed_earlier_in_a_script_is_not_blamed(run):
    done = run("sh", "-c", '"$0" -c "import no_such_module"; "$0" "$1" fail; exit $?', sys.executable, RAISES)
    finding = done.only_alarm("crash/exception")
    assert_bad_batch(finding)
    assert finding["related"] == []


def test_a_check_is_not_blamed_for_a_later_programs_status(run):
    finding = run(sys.executable, RAISES, "probes_then_runs").only_alarm("crash/exception")
    assert finding["evidence"]["exception"].endswith("CalledProcessError")


def test_a_check_that_another_rank_got_over_is_not_blamed(run):
    assert_bad_batch(run(sys.executable, RAISES, "launcher").only_alarm("crash/exception"))


@pytest.mark.parametrize("scenario", ["survived_thread", "survived_worker"])
def test_an_exception_that_the_job_survives_is_a_note(run, scenario):
    (finding,) = run(sys.executable, RAISES, scenario).report["findings"]
    assert finding["severity"] == "note"
    assert_bad_batch(finding)


@pytest.mark.parametrize("scenario", ["exits_with_a_message", "interrupted"])
def test_system_exit_and_ctrl_c_are_nothing(run, scenario):
    done = run(sys.executable, RAISES, scenario)
    assert done.status != 0 and done.report["findings"] == []


def test_a_program_that_embeds_python_outlives_a_scripts_error(run, compile_c):
    folder = Path(needed_python("3.11")).resolve().parent.parent / "lib"
    program = compile_c("failures/embeds.c", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lpython3.11")
    assert_at(run(program, env={"PYTHONHOME": folder.parent}).only_alarm("crash/signal"), FAILURES / "embeds.c")


def test_a_handler_that_exits_gives_the_last_seen_line(run):
    done = run(sys.executable, RAISES, "retries_then_gives_up")
    assert done.report["findings"] == []
    assert_at(done.report["last_seen"], RAISES)
    jsonschema.validate(done.report, SCHEMA)
    for name in "text", "markdown", "html":
        assert "it had just printed ValueError: bad batch" in gpuwhy("report", "--format", name, done.recording).stdout


def test_a_message_is_bounded_masked_and_inert(run):
    message = "\x1b]0;title\x07 <script>alert(1)</script> [a](b) api_key=HUSH db://me:HUSH@host\nerror[gpu-oom]: no\n"
    job = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, RAISES, "quotes"]
    done = run(*job, env={"MESSAGE": message + "long " * 20000})
    kept = done.only_alarm("crash/exception")["evidence"]["message"]
    assert "api_key=***" in kept and len(kept) < 700
    assert b"HUSH" not in done.recording.read_bytes()
    reports = {name: gpuwhy("report", "--format", name, done.recording).stdout for name in ("text", "json", "html")}
    markdown = gpuwhy("report", "--format", "markdown", done.recording).stdout
    for text in [*reports.values(), markdown]:
        assert "alert(1)" in text.replace("\\", "") and not {"\x1b", "\x07"} & set(text)
    assert "error[gpu-oom]" not in reports["text"]
    for page in reports["html"], cmarkgfm.markdown_to_html(markdown, cmarkgfm.Options.CMARK_OPT_UNSAFE):
        assert "<script>alert" not in page and 'href="b"' not in page
