"""NVTX ranges appear with no setting, however VeriTrace gets into the job."""

import pytest

from collector.nvtx.support import calls, nvtx_flags
from harness.paths import SANITIZER

RANGES = {"whole run": 2, "step": 6, "library": 6, "after": 2}


def build(mpi, **options):
    library = mpi.compile("programs/library.c", flags=nvtx_flags(), shared=True)
    return mpi.compile("programs/push_pop.c", flags=[library, *nvtx_flags()], **options)


def test_preloaded(mpi, veritrace):
    result = mpi.run(build(mpi), preload="VT")
    assert "NVTX" not in result.output
    assert calls(veritrace, result.trace, "NVTX") == RANGES
    tree = veritrace.csv("functions", "--view", "tree", result.trace)
    assert {(row["depth"], row["function"]) for row in tree} >= {
        (0, "main"), (1, "whole run"), (2, "MPI_Init"), (2, "step"), (3, "MPI_Barrier"),
        (3, "work_in_library"), (4, "library"), (2, "after")}


def test_relinked(mpi, veritrace):
    assert calls(veritrace, mpi.run(build(mpi, relink="VT")).trace, "NVTX") == RANGES


def test_record_also_sees_the_constructors_of_libraries(mpi, veritrace):
    result = mpi.run([veritrace.path, "record", build(mpi)], env={"RANGE_AT_LOAD": 1})
    assert calls(veritrace, result.trace, "NVTX") == RANGES | {"loading": 2}


@pytest.mark.skipif(bool(SANITIZER), reason="our code cannot run before the sanitizer has started")
@pytest.mark.parametrize("relink", [None, "VT"])
def test_constructors_that_run_before_ours_are_seen(mpi, veritrace, relink):
    inner = mpi.compile("programs/library.c", flags=nvtx_flags(), shared=True)
    outer = mpi.compile("programs/other_tool.c", flags=["-Wl,--no-as-needed", inner], shared=True)
    program = mpi.compile("tests/pmpi/programs/whole_job.c", flags=["-Wl,--no-as-needed", outer],
                          relink=relink)
    result = mpi.run(program, preload=None if relink else "VT", env={"RANGE_AT_LOAD": 1})
    assert calls(veritrace, result.trace, "NVTX") == {"loading": 2}


@pytest.mark.parametrize("way", ["record", "preload"])
def test_another_tool_keeps_the_slot(mpi, veritrace, way):
    tool = mpi.compile("programs/other_tool.c", shared=True)
    result = mpi.run([veritrace.path, "record", build(mpi)] if way == "record" else build(mpi),
                     preload="VT" if way == "preload" else None,
                     env={"NVTX_INJECTION64_PATH": tool})
    assert result.stdout.count("the other tool is attached") == 4
    [notice] = [line for line in result.stderr.splitlines() if "NVTX" in line]
    assert f"another tool holds NVTX's one slot (NVTX_INJECTION64_PATH={tool})" in notice
    assert calls(veritrace, result.trace, "NVTX") == {}
    assert calls(veritrace, result.trace, "MPI")["MPI_Barrier"] == 6
