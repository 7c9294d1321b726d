"""MPI_Pcontrol, START-PAUSED, TIME-WINDOWS, PROCESS and CLUSTER."""

import pytest

from filters.traces import STEPS, calls, matches, messages, record, steps_calls


def test_ranks_that_pause_at_random_still_match(mpi, veritrace):
    result = record(mpi, "programs/flicker.c", "MEM-BLOCKSIZE 8KB")
    both, one, all_members, some = map(int, result.stdout.split())
    assert min(both, one, all_members, some) > 100
    assert matches(veritrace, result.trace) == {"messages": (both, one),
                                                "collectives": (all_members, some)}


def test_threads_that_pause_each_other_still_match(mpi, veritrace):
    trace = record(mpi, "programs/threads.c").trace
    events = veritrace.csv("events", trace)
    sent, received = ({row["bytes"] for row in events if row["kind"] == kind}
                      for kind in ("send", "recv"))
    assert 0 < len(sent) < 900 and 0 < len(received) < 900
    assert matches(veritrace, trace)["messages"] == (len(sent & received), len(sent ^ received))


@pytest.mark.parametrize("config, ranks", [("START-PAUSED", [0, 1]),
                                           ("PROCESS 0 OFF\nPROCESS 1 NO", [0])])
def test_pcontrol_resumes_all_but_ranks_that_are_off_for_good(mpi, veritrace, config, ranks):
    trace = record(mpi, "programs/pcontrol.c", config).trace
    assert calls(veritrace, trace) == dict.fromkeys(
        ranks, {"MPI_Barrier": 2, "MPI_Comm_size": 1, "MPI_Pcontrol": 3})
    assert matches(veritrace, trace)["collectives"] == (2, 0)


def test_time_windows(mpi, veritrace):
    result = record(mpi, "programs/windows.c", "TIME-WINDOWS 0:1us,500l:1h,2h:3h", ranks=1)
    seen = set(calls(veritrace, result.trace)[0])
    assert seen >= {"MPI_Comm_size", "MPI_Finalize"}
    assert "MPI_Finalized" not in seen or "late" in result.stdout
    assert matches(veritrace, result.trace) == {"messages": (0, 0), "collectives": (0, 0)}


def test_process_and_cluster_choose_ranks(mpi, veritrace):
    two_nodes = mpi.compile("programs/two_nodes.c", shared=True)
    trace = record(mpi, STEPS, "CLUSTER 1 NO\nPROCESS 1 ON\nPROCESS N-1 OFF\n", ranks=4, args=[5],
                   env={"LD_PRELOAD": two_nodes}).trace
    assert calls(veritrace, trace) == {rank: steps_calls(rank, 5) for rank in (0, 1)}
    assert messages(veritrace, trace) == [(0, 1, 10, 5 * 408)]
    assert matches(veritrace, trace) == {"messages": (10, 0), "collectives": (5, 0)}
