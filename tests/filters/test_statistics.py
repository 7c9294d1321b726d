"""STATISTICS, and the ring buffer: the two ways to a trace of bounded size."""

import signal
from pathlib import Path

import pytest

from filters.traces import REGIONS, STEPS, calls, matches, messages, record, steps_calls

ROUNDS = 2000


def records(veritrace, trace):
    return next(int(row["detail"].rpartition(" ")[2]) for row in veritrace.csv("verify", trace)
                if row["check"] == "nesting")


def assert_full_profile(veritrace, trace):
    assert calls(veritrace, trace) == {rank: steps_calls(rank, ROUNDS) for rank in (0, 1)}
    assert messages(veritrace, trace) == [(0, 1, 2 * ROUNDS, ROUNDS * 408)]
    assert [(row["operation"], row["communicator"], row["calls"], row["bytes"])
            for row in veritrace.csv("collectives", trace)] == [
        ("MPI_Allreduce", "COMM_WORLD", 2 * ROUNDS, 2 * ROUNDS * 16)]
    matches(veritrace, trace)


@pytest.mark.parametrize("config", ["STATISTICS ON", "STATISTICS ON\nPROCESS OFF"])
def test_a_profile_without_events(mpi, veritrace, config):
    trace = record(mpi, STEPS, config, args=[ROUNDS]).trace
    assert_full_profile(veritrace, trace)
    assert veritrace.csv("events", trace) == []
    assert records(veritrace, trace) == 2  # where each thread's statistics begin
    assert [(row["from_bytes"], row["count"], row["min_bytes"], row["max_bytes"])
            for row in veritrace.csv("messages", "--sizes", trace)] == [
        (8, ROUNDS, 8, 8), (256, ROUNDS, 400, 400)]
    functions = veritrace.csv("functions", trace)
    assert all(row["self_s"] == row["total_s"] for row in functions)
    summary = {(row["section"], row["name"]): row["seconds"]
               for row in veritrace.csv("summary", trace)}
    assert summary["time", "mpi"] == pytest.approx(sum(
        row["self_s"] for row in functions
        if row["function"] not in ("MPI_Init", "MPI_Finalize", "User_Code")))
    assert {section for section, _ in summary} == {"run", "time", "function", "machine"}
    assert "cannot be split by time" in veritrace("functions", "--start", "1ms", trace).stderr


def test_statistics_of_regions_transfers_and_files(mpi, veritrace):
    trace = record(mpi, REGIONS, "STATISTICS").trace
    rows = {row["function"]: row for row in veritrace.csv("functions", trace)}
    assert [rows[name]["calls"] for name in ("run", "solve", "write_mesh", "log")] == [2, 6, 2, 2]
    assert rows["solve"]["total_s"] == pytest.approx(sum(
        rows[name]["self_s"] for name in ("solve", "MPI_Barrier", "write_mesh", "MPI_Comm_size")),
        abs=1e-7)
    assert [(row["origin"], row["target"], row["access"], row["bytes"])
            for row in veritrace.csv("rma", trace)] == [(0, 1, "put", 8), (1, 0, "put", 12)]
    assert [(row["access"], row["file"], row["count"], row["bytes"])
            for row in veritrace.csv("io", trace)] == [("write", "data", 2, 24)]


def test_one_rank_has_statistics_and_the_other_events(mpi, veritrace):
    trace = record(mpi, STEPS, "PROCESS 0 DISCARD", args=[ROUNDS]).trace
    assert_full_profile(veritrace, trace)
    assert {row["rank"] for row in veritrace.csv("events", "--end", "1000", trace)} == {1}


def test_a_ring_keeps_the_end_and_statistics_the_whole(mpi, veritrace):
    trace = record(mpi, STEPS, "MEM-OVERWRITE\nMEM-MAXBLOCKS 2\nMEM-BLOCKSIZE 8KB\n"
                   "STATISTICS ON\nPROCESS ON", args=[ROUNDS]).trace
    assert_full_profile(veritrace, trace)
    kept = calls(veritrace, trace, "--end", "1000")
    for rank in (0, 1):
        assert "MPI_Init" not in kept[rank] and kept[rank]["MPI_Finalize"] == 1
        assert 100 < kept[rank]["MPI_Allreduce"] < 1000
    assert "only the latest events" in veritrace("verify", trace).stdout


@pytest.mark.parametrize("with_pid", [True, False])
def test_a_killed_ring_is_read_from_its_live_files(mpi, veritrace, with_pid):
    env = {"VT_MEM_OVERWRITE": "on", "VT_MEM_MAXBLOCKS": 3, "VT_MEM_BLOCKSIZE": "8KB",
           "VT_FLUSH_PID": with_pid}
    with mpi.start(mpi.compile(STEPS), args=[ROUNDS, "kill"], preload="VT", env=env) as job:
        job.wait_for_output("done", 2)
        pids = job.rank_pids()
        job.signal_ranks(signal.SIGKILL)
        trace = job.wait().trace
    assert [path.name.split(".", 3)[3] for path in Path().glob("*.live.*")] == [
        f"{pids[0]}.live.0" if with_pid else "live.0"]
    for kept in calls(veritrace, trace).values():
        assert "MPI_Init" not in kept and kept["MPI_Allreduce"] > 100
    assert matches(veritrace, trace)["collectives"][0] > 100
