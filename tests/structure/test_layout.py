"""The rules of docs/architecture.md for what each folder of src/ may include."""

import re

import pytest
from conftest import ROOT

SOURCES = ROOT / "src"
MAY_INCLUDE = {
    "base": set(),
    "wire": set(),
    "python": set(),
    "preload": {"wire", "python"},
    "probe": {"base", "python"},
    "store": {"base"},
    "record": {"base", "wire", "probe", "store"},
    "model": {"base", "store"},
    "finding": {"base"},
    "detect": {"base", "model", "finding"},
    "report": {"base", "model", "finding"},
}
MAY_INCLUDE["cli"] = set(MAY_INCLUDE) - {"preload"}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def forbidden_includes(folder, text):
    allowed = MAY_INCLUDE[folder] | {folder}
    # The names in a recording are shared by those who make and read its figures. Their headers hold only constants.
    uses_names = folder == "preload" or "model" in allowed
    headers = [name for name in INCLUDE.findall(text) if not (uses_names and name.startswith("store/names"))]
    tops = {header: header.split("/")[0] for header in headers}
    return [header for header, top in tops.items() if top == ".." or (top in MAY_INCLUDE and top not in allowed)]


def test_every_folder_has_a_rule():
    assert {path.name for path in SOURCES.iterdir() if path.is_dir()} == set(MAY_INCLUDE)


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_folder_includes_only_what_it_may(folder):
    found = {path: forbidden_includes(folder, path.read_text()) for path in (SOURCES / folder).rglob("*.[ch]")}
    assert found
    assert {str(path.relative_to(ROOT)): headers for path, headers in found.items() if headers} == {}


def test_a_forbidden_include_is_seen_however_it_is_written():
    text = '#include "base/map.h"\n#include <sys/mman.h>\n# include <store/rows.h>\n#include "../cli/cli.h"\n'
    assert forbidden_includes("detect", text) == ["store/rows.h", "../cli/cli.h"]
