"""The figures of test_figures.py, in traces of real jobs."""

import signal
import time
from pathlib import Path

import pytest

from analyzer.invariants import check_commands

PROGRAM = Path(__file__).with_name("late_rank.c")
SMALL_BLOCKS = {"VT_MEM_BLOCKSIZE": "8KB"}


@pytest.fixture(scope="module")
def trace(mpi, tmp_path_factory):
    return mpi.run(mpi.compile(PROGRAM), preload="VT", env=SMALL_BLOCKS,
                   cwd=tmp_path_factory.mktemp("job")).trace


def test_parts_sum_to_wholes(trace, veritrace):
    check_commands(veritrace, trace)


def test_persistent_receives_have_their_sizes(trace, veritrace):
    rows = veritrace.csv("events", trace, "--ranks=0", "--filter=funcfilter(!fg(MPI_Bcast))")
    assert [(row["peer"], row["bytes"]) for row in rows if row["kind"] == "recv"] == [
        (1, 10), (1, 11), (1, 12), (1, 13)]


def check_waits_on_files(veritrace, trace):
    """A rank waits in a call for as long as the other is late, unless it leaves before that."""
    calls = {(row["function"], row["rank"]): row for row in veritrace.csv(
        "events", trace, "--filter=funcfilter(!fg(MPI_Bcast))") if row["kind"] == "call"}
    expected = {}
    for name in ("write_ordered", "set_size", "set_view", "sync", "close"):
        early, late = sorted((calls["MPI_File_" + name, rank] for rank in (0, 1)),
                             key=lambda call: call["time"])
        if 0.1 < late["time"] - early["time"] <= early["duration"]:
            expected[early["function"], early["rank"], late["rank"]] = late["time"] - early["time"]
    found = {(row["function"], row["rank"], row["cause_rank"]): row["seconds"]
             for row in veritrace.csv("waits", trace) if row["kind"] == "wait_at_io"}
    assert len(expected) >= 2
    assert {key: found.get(key) for key in expected} == pytest.approx(expected, abs=0.1)


def test_collective_calls_on_a_file_wait(trace, veritrace):
    check_waits_on_files(veritrace, trace)
    assert [(row["access"], row["count"]) for row in veritrace.csv("io", trace)] == [("write", 2)]


def test_calls_on_a_file_still_match_after_a_pause(mpi, veritrace):
    trace = mpi.run(mpi.compile(PROGRAM), args=["pause"], preload="VT").trace
    check_waits_on_files(veritrace, trace)


@pytest.mark.parametrize("killer", [signal.SIGTERM, signal.SIGKILL], ids=["TERM", "KILL"])
def test_a_hung_job_is_counted_to_its_end(mpi, veritrace, killer):
    with mpi.start(mpi.compile(PROGRAM), args=["hang"], preload="VT") as job:
        job.wait_for_output("at the end", 2)
        time.sleep(1.5)
        job.signal_ranks(killer, [0, 1])
        trace = job.wait().trace
    wait = veritrace.csv("waits", trace)[0]
    assert (wait["kind"], wait["rank"], wait["cause_rank"]) == ("wait_at_barrier", 0, 1)
    assert wait["seconds"] > 0.9
    assert max(row["self_s"] for row in veritrace.csv("functions", trace, "--ranks=1")
               if row["function"] == "User_Code") > 0.9
    check_commands(veritrace, trace)
