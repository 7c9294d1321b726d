"""Dependencies between the folders point one way."""

import re

import pytest

from harness import ROOT

DIRECT = {
    "util": [],
    "config": ["util"],
    "stf": ["util"],
    "collector": ["stf", "config"],
    "pmpi": ["collector"],
    "front": ["pmpi"],
    "checker": ["pmpi"],
    "analyzer": ["stf"],
    "viewer": ["analyzer"],
    "tools": ["viewer", "config"],
}
BUILT_PER_MPI = {"pmpi", "checker"}
NEVER_INCLUDED = {"..", "tests", "bench"}


def reachable(folder):
    return {folder}.union(*map(reachable, DIRECT[folder]))


def is_forbidden(folder, header):
    if header == "mpi.h":
        return folder not in BUILT_PER_MPI
    return header.split("/")[0] in (DIRECT.keys() | NEVER_INCLUDED) - reachable(folder)


def test_the_rule():
    assert is_forbidden("pmpi", "checker/report.h")
    assert is_forbidden("collector", "mpi.h")
    assert is_forbidden("util", "../stf/format.h")
    assert not is_forbidden("checker", "util/map.h")


@pytest.mark.parametrize("folder", DIRECT)
def test_includes_point_down(folder):
    sources = list((ROOT / folder).rglob("*.[chS]"))
    assert sources
    assert [f"{source.relative_to(ROOT)} includes {header}" for source in sources
            for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source.read_text(), re.M)
            if is_forbidden(folder, header)] == []
