"""OpenMP under GCC's libgomp and LLVM's libomp."""

import shutil
from pathlib import Path

import pytest

from harness import job
from harness.paths import environment, source_file

PASSIVE = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": 0}
OUTPUT = ["15272", "21"]


def at(construct, mark):
    lines = Path(__file__).with_name("team.c").read_text().splitlines()
    number = next(i for i, line in enumerate(lines, 1) if f"line: {mark} " in line)
    return f"{construct} at team.c:{number}"


@pytest.fixture(params=["libgomp", "libomp"])
def team(request, mpi):
    if request.param == "libgomp":
        return mpi.compile("team.c", flags=["-fopenmp"])
    if not shutil.which("clang"):
        pytest.skip("needs clang and libomp")
    job.run([mpi.command("mpicc"), "-g", "-O1", "-fopenmp", "-o", "team", source_file("team.c")],
            env=environment({"OMPI_CC": "clang", "MPICH_CC": "clang"}))
    return Path("team").resolve()


def counts(veritrace, trace):
    return {row["function"]: row["calls"] for row in veritrace.csv("functions", trace)
            if row["class"] == "OpenMP"}


def test_regions_barriers_tasks_and_idle_time(mpi, veritrace, team):
    result = mpi.run(team, ranks=1, preload="VT", env=PASSIVE)
    assert result.stdout.split() == OUTPUT
    veritrace("verify", result.trace)
    calls = counts(veritrace, result.trace)
    assert [calls[at("parallel", mark)] for mark in ("uneven", "loop", "inner")] == [2, 6, 4]
    assert (calls[at("task", "tied")], calls["taskwait"], calls["critical wait"] >= 2) == (
        33, 33, True)
    assert calls[at("task", "untied")] >= 33

    events = [row for row in veritrace.csv("events", result.trace) if row["kind"] == "call"]
    assert {row["status"] for row in events} == {""}
    barriers = [row for row in events if row["function"] == "barrier"][:2]
    assert sorted((row["thread"], row["depth"]) for row in barriers) == [(0, 1), (1, 1)]
    assert all(row["location"].endswith(at("", "barrier")[4:]) for row in barriers)
    first, second = (row["duration"] for row in events
                     if row["function"] == at("parallel", "uneven"))
    assert abs(first - second) < 0.15, "the worker's region must not last until the next one"

    times = {row["name"]: row["seconds"] for row in veritrace.csv("summary", result.trace)
             if row["section"] == "time"}
    assert times["openmp_wait"] > 0.05 and times["openmp_idle"] > 0.19
    assert times["openmp_idle"] < times["computation"] + times["overhead"] + times["openmp_wait"]
    text = veritrace("summary", result.trace).stdout
    assert "OpenMP threads idle" in text and "OpenMP threads lose more time than MPI" in text


def test_cancellation(mpi, veritrace):
    result = mpi.run(mpi.compile("team.c", flags=["-fopenmp"]), ranks=1, preload="VT",
                     env=PASSIVE | {"OMP_CANCELLATION": "true"}, timeout=60)
    assert result.stdout.split() == OUTPUT
    assert counts(veritrace, result.trace)[at("parallel", "loop")] == 6


def test_switched_off(mpi, veritrace, team):
    result = mpi.run(team, ranks=1, preload="VT", env=PASSIVE | {"VT_ACTIVITY": "OpenMP off"})
    assert result.stdout.split() == OUTPUT
    assert {(row["thread"], row["class"]) for row in veritrace.csv("events", result.trace)
            if row["kind"] == "call"} == {(0, "MPI")}


@pytest.mark.parametrize("flags", [[], ["-fno-plt"]])
def test_a_run_time_that_is_loaded_late(mpi, veritrace, flags):
    plugin = mpi.compile("plugin.c", shared=True, flags=["-fopenmp", *flags])
    result = mpi.run(mpi.compile("loader.c", flags=["-ldl"], relink="VT"), ranks=1, args=[plugin],
                     env=PASSIVE)
    assert result.stdout == "2\n"
    assert counts(veritrace, result.trace) == {"parallel at plugin.c:4": 2, "implicit barrier": 2}


@pytest.mark.parametrize("team", ["libomp"], indirect=True)
def test_another_tool_keeps_its_place(mpi, veritrace, team):
    result = mpi.run(team, ranks=1, preload="VT", env=PASSIVE | {"OMP_TOOL_LIBRARIES": "absent.so"})
    assert result.stderr.count("OpenMP regions are not recorded") == 1
    assert counts(veritrace, result.trace) == {}
