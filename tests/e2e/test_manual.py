"""The man page and the shell completion cover what the program's own help names."""

import re
import subprocess

import pytest
from conftest import GPUWHY, ROOT, gpuwhy

COMMANDS = ["run", "attach", "top", "stacks", "report", "compare", "export", "env", "explain"]


def completions(*words):
    script = """
        source "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _gpuwhy "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}"
    """
    command = ["bash", "-c", script, ROOT / "contrib" / "completion.bash", GPUWHY, *words]
    return set(subprocess.check_output(command, text=True).split())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_man_page_and_completes(command):
    options = set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", gpuwhy(command, "--help").stdout, re.MULTILINE))
    manual = (ROOT / "docs" / "gpuwhy.1").read_text().replace("\\-", "-")
    section = re.split(r"\n\.S[SH] ", manual.split(f"\n.SS {command}\n")[1])[0]
    assert [option for option in options if option not in section] == []
    assert completions(command, "--") >= options


@pytest.mark.parametrize(
    "words, offered",
    [
        ([""], {*COMMANDS, "--help", "--version"}),
        (["report", "--format", ""], {"text", "json", "markdown", "html"}),
        (["export", "--format", "p"], {"perfetto", "pprof"}),
        (["explain", "gpu-l"], {"gpu-leak"}),
        (["run", "--suppress", "gpu-o"], {"gpu-oom"}),
        (["run", "--", "sha256s"], {"sha256sum"}),
        (["run", "--", "python", "--f"], set()),
    ],
)
def test_completion(words, offered):
    assert completions(*words) == offered
