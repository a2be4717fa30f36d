"""The rules of docs/architecture.md for what each folder of src/ may include."""

import re

import pytest
from conftest import ROOT

SOURCES = ROOT / "src"
MAY_INCLUDE = {
    "base": set(),
    "schema": {"base"},
    "knowledge": {"base", "schema"},
    "python": set(),
    "preload": {"schema", "python"},
    "probe": {"base", "knowledge", "python"},
    "store": {"base", "schema"},
    "record": {"base", "schema", "knowledge", "probe"},
    "model": {"base", "schema", "knowledge", "store"},
    "analysis": {"base", "schema", "knowledge", "model"},
    "finding": {"base"},
    "rules": {"base", "schema", "knowledge", "model", "analysis", "finding"},
    "verdict": {"base", "schema", "model", "analysis", "finding", "rules"},
    "report": {"base", "schema", "knowledge", "model", "analysis", "finding"},
    "live": {"base", "schema", "model", "finding", "verdict", "report"},
}
MAY_INCLUDE["cli"] = set(MAY_INCLUDE) - {"preload"}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
# A package's folder, a Python file, a library or a C++ name, as a string to match frames with.
OTHER_CODE = re.compile(
    r'"(?:/(?:torch|jax|tensorflow|cupy|onnxruntime|ray|transformers)[^" ]*|/\S+\.py|lib(?!rar)\w[\w.-]*|\w+::\S*)"'
)


def forbidden_includes(folder, text):
    allowed = MAY_INCLUDE[folder] | {folder}
    headers = INCLUDE.findall(text)
    tops = {header: header.split("/")[0] for header in headers}
    return [header for header, top in tops.items() if top == ".." or (top in MAY_INCLUDE and top not in allowed)]


def test_every_folder_has_a_rule():
    assert {path.name for path in SOURCES.iterdir() if path.is_dir()} == set(MAY_INCLUDE)


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_folder_includes_only_what_it_may(folder):
    found = {path: forbidden_includes(folder, path.read_text()) for path in (SOURCES / folder).rglob("*.[ch]")}
    assert found
    assert {str(path.relative_to(ROOT)): headers for path, headers in found.items() if headers} == {}


def test_no_rule_includes_another():
    rules = {path.name for path in (SOURCES / "rules").iterdir() if (path / "check.c").exists()}
    for rule in rules:
        headers = [
            name for path in (SOURCES / "rules" / rule).glob("*.[ch]") for name in INCLUDE.findall(path.read_text())
        ]
        assert {name.split("/")[1] for name in headers if name.startswith("rules/")} & rules <= {rule}


@pytest.mark.parametrize("folder", ["model", "analysis", "rules", "verdict"])
def test_only_knowledge_names_other_code(folder):
    found = {path: OTHER_CODE.findall(path.read_text()) for path in (SOURCES / folder).rglob("*.[ch]")}
    assert {str(path.relative_to(ROOT)): names for path, names in found.items() if names} == {}


def test_a_forbidden_include_is_seen_however_it_is_written():
    text = '#include "base/map.h"\n#include <sys/mman.h>\n# include <store/writer.h>\n#include "../cli/cli.h"\n'
    assert forbidden_includes("rules", text) == ["store/writer.h", "../cli/cli.h"]
