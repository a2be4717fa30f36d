"""Default flags from GPUWHY_OPTIONS, and durations with units."""

import os

import pytest
from conftest import GPUWHY, gpuwhy, report_of, unpacked
from recorded import Recorded


def run_with(options, *arguments, cwd):
    return gpuwhy("run", *arguments, env=os.environ | {"GPUWHY_OPTIONS": options, "WHO": "me"}, cwd=cwd)


@pytest.mark.parametrize(
    "options, name",
    [
        ("""\t-o 'a b'"c \\"d\\" \\$"\\ e  --force\n""", 'a bc "d" $ e'),
        ("-o %q{WHO}", "me"),
        ("-o *", "*"),
        ("-o ~", "~"),
        ("-o $WHO${WHO}$$", "$WHO${WHO}$$"),
        ("""-o "$(touch ran)"'`touch ran`'""", "$(touch ran)`touch ran`"),
    ],
)
def test_quotes_are_a_shells_and_nothing_is_expanded(tmp_path, options, name):
    (tmp_path / "other").touch()
    assert run_with(options, "true", cwd=tmp_path).returncode == 0
    assert set(os.listdir(tmp_path)) == {"other", name}


@pytest.mark.parametrize(
    "options, named",
    [
        ("--nonsense", "--nonsense"),
        ("-qx", "-x"),
        ("--label", "--label"),
        ("--help", "--help"),
        ("--stall-after 5d", "--stall-after"),
        ("--stall-after 0m", "--stall-after"),
        ("--kill-on-stall soon", "--kill-on-stall"),
        ("--error-exitcode 256", "--error-exitcode"),
        ("--suppress gpu-lake", "gpu-lake"),
        ("--metrics http", "--metrics"),
        ("-o %z", "%z"),
        ("--label 'open", "unbalanced quote"),
        ('--label "open', "unbalanced quote"),
        ("--label two words", "'words'"),
        ("-q --", "'--'"),
        ("--label $(touch ran)", "outside quotes"),
        ("--label `touch ran`", "backquote"),
        ('--label "$((`touch ran`))"', "backquote"),
        ("--label \1", "control code"),
    ],
)
def test_a_bad_default_is_refused_by_name_before_the_job(tmp_path, options, named):
    done = run_with(options, "echo", "started", cwd=tmp_path)
    assert (done.returncode, done.stdout, os.listdir(tmp_path)) == (125, "", [])
    assert named in done.stderr and "GPUWHY_OPTIONS" in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("flags", [["--stall-after", "soon"], ["-o", "%z"]])
def test_the_command_line_takes_its_own_blame(tmp_path, flags):
    done = run_with("--stall-after 1m -o fine", *flags, "true", cwd=tmp_path)
    assert done.returncode == 125 and "GPUWHY_OPTIONS" not in done.stderr


def test_help_is_given_whatever_the_defaults(tmp_path):
    assert "GPUWHY_OPTIONS" in run_with("--nonsense", "--help", cwd=tmp_path).stdout


TEAM = "-q -o team --label team --stall-after 2h --suppress gpu-leak"


def settings_of(recording):
    facts = Recorded(recording).facts()
    return facts["run.label"], float(facts["run.stall_after"]), facts["run.suppress"].split()


def test_the_command_line_replaces_a_default_and_adds_to_suppress(tmp_path):
    flags = ["-o", "mine", "--label", "mine", "--stall-after", "1.5m", "--suppress", "host-leak"]
    done = run_with(TEAM, *flags, "true", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert settings_of(tmp_path / "mine") == ("mine", 90, ["gpu-leak", "host-leak"])


def test_a_nested_run_inherits_the_defaults_alone(tmp_path):
    assert run_with(TEAM, "-o", "outer", "--label", "outer", GPUWHY, "run", "true", cwd=tmp_path).returncode == 0
    assert settings_of(tmp_path / "team") == ("team", 7200, ["gpu-leak"])


def test_a_time_is_the_same_in_any_unit(tmp_path):
    recording = unpacked("time/history", tmp_path)
    assert report_of("--from", "2s", "--to", "0.125m", recording) == report_of("--from", 2, "--to", 7.5, recording)


@pytest.mark.parametrize("time", ["", "m", "5d", "5ms", "5 m", "5M", "1h30m", "-1s", "infs", "1e308h"])
def test_a_bad_time_is_refused_with_examples(time):
    done = gpuwhy("report", "--from", time, "unread.gpuwhy")
    assert done.returncode == 2
    assert done.stderr == f"gpuwhy: --from takes a time such as 90, 90s, 5m or 2h, not '{time}'\n"
