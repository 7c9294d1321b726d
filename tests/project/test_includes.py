"""Dependencies between the folders point one way, at every depth."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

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

GENERATED = "generated"  # not a layer: its headers lie below all, and its code above
OWN = "."  # the files that lie in a folder itself

# The parts of a folder, lowest first. Inside any other folder, any order without a circle will do.
LAYERS = {
    "collector": ["core", "sources", "api", "cs"],
    "checker": ["engine", "facts", "checks", OWN],
    "checker/engine": [OWN, "transport", "report", "handles", "progress"],
    "analyzer": ["model", "replay", "profile", "waits", "iterations", "samples", "summary",
                 "status", "diverge", "export", "import"],
}


def reachable(folder):
    return {folder}.union(*map(reachable, DIRECT[folder]))


def is_forbidden(folder, header):
    if header == "mpi.h":
        return folder not in BUILT_PER_MPI
    return header.split("/")[0] in (DIRECT.keys() | NEVER_INCLUDED) - reachable(folder)


def includes_of(folder):
    """Pairs of a source file and what it includes."""
    sources = sorted((ROOT / folder).rglob("*.[chS]"))
    assert sources
    return [(str(source.relative_to(ROOT)), header) for source in sources
            for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source.read_text(), re.M)]


def crossing(source, header):
    """The innermost folder that holds both files, and the part of it in which each lies."""
    one, other = (PurePosixPath(path).parent.parts + (OWN,) for path in (source, header))
    depth = next((i for i, pair in enumerate(zip(one, other)) if pair[0] != pair[1]), 0)
    return "/".join(one[:depth]), one[depth], other[depth]


def against_the_layers(includes):
    faults = []
    for source, header in includes:
        folder, user, used = crossing(source, header)
        order = LAYERS.get(folder)
        if order and not ({user, used} <= set(order) and order.index(used) < order.index(user)):
            faults.append(f"{source} includes {header}")
    return faults


def circles(includes):
    """For each folder whose parts include one another, the includes that make up one circle."""
    graphs = defaultdict(lambda: defaultdict(dict))
    for source, header in includes:
        folder, user, used = crossing(source, header)
        if folder and user != GENERATED:
            graphs[folder][user][used] = f"{source} includes {header}"
    found = []
    for graph in graphs.values():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            parts = error.args[1]
            found.append(sorted(graph[user][used] for used, user in zip(parts, parts[1:])))
    return found


def test_the_rule():
    assert is_forbidden("pmpi", "checker/report.h")
    assert is_forbidden("collector", "mpi.h")
    assert is_forbidden("util", "../stf/format.h")
    assert not is_forbidden("checker", "util/map.h")


def test_the_rule_for_layers():
    assert against_the_layers([("checker/engine/report/a.c", "checker/facts/types/b.h")])
    assert against_the_layers([("checker/checks/io/a.c", "checker/dispatch.h")])
    assert against_the_layers([("checker/unlisted/a.c", "checker/engine/b.h")])
    assert not against_the_layers([("checker/checks/io/a.c", "checker/engine/b.h"),
                                   ("checker/dispatch.c", "checker/dispatch.h")])


def test_the_rule_for_circles():
    chain = [("x/y/a/1.c", "x/y/b/2.h"), ("x/y/b/deep/3.c", "x/y/c/4.h"), ("x/y/c/4.c", "x/y/5.h")]
    assert circles([*chain, ("x/y/5.c", "x/y/6.h"), ("x/y/6.c", "x/y/5.h")]) == []
    assert [len(circle) for circle in circles([*chain, ("x/y/c/4.c", "x/y/a/1.h")])] == [3]
    assert circles([*chain, ("x/y/5.c", "x/y/c/4.h")]) == [
        ["x/y/5.c includes x/y/c/4.h", "x/y/c/4.c includes x/y/5.h"]]


@pytest.mark.parametrize("folder", DIRECT)
def test_includes_point_down(folder):
    includes = includes_of(folder)
    assert [f"{source} includes {header}" for source, header in includes
            if is_forbidden(folder, header)] == []
    assert against_the_layers(includes) == []
    assert circles(includes) == []


@pytest.mark.parametrize("folder", DIRECT)
def test_headers_are_named_from_the_root(folder):
    """Or the rules above would not see where they lie."""
    assert [f"{source} includes {header}" for source, header in includes_of(folder)
            if ((ROOT / source).parent / header).exists()
            and f'"{header}"' in (ROOT / source).read_text()] == []
