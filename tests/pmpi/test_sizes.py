"""Collectives, one-sided transfers and MPI-IO carry their sizes."""

import re

import pytest

from harness.paths import SANITIZER

WORLD = "COMM_WORLD"

# Bytes sent and received by ranks 0, 1 and 2.
COLLECTIVES = {
    ("Bcast", WORLD): [(0, 20), (20, 0), (0, 20)],
    ("Reduce", WORLD): [(24, 0), (24, 24), (24, 0)],
    ("Gather", WORLD): [(8, 0), (8, 24), (8, 0)],
    ("Gatherv", WORLD): [(4, 0), (8, 24), (12, 0)],
    ("Scatter", WORLD): [(0, 16), (48, 16), (0, 16)],
    ("Scatterv", WORLD): [(0, 4), (24, 8), (0, 12)],
    ("Barrier", WORLD): [(0, 0)] * 3,
    ("Allreduce", WORLD): [(4, 4)] * 3,
    ("Allgather", WORLD): [(8, 24)] * 3,
    ("Allgatherv", WORLD): [(4, 24), (8, 24), (12, 24)],
    ("Alltoall", WORLD): [(24, 24)] * 3,
    ("Alltoallv", WORLD): [(24, 12), (24, 24), (24, 36)],
    ("Alltoallw", WORLD): [(13, 3), (13, 12), (13, 24)],
    ("Reduce_scatter", WORLD): [(24, 4), (24, 8), (24, 12)],
    ("Reduce_scatter_block", WORLD): [(24, 8)] * 3,
    ("Scan", WORLD): [(8, 8)] * 3,
    ("Exscan", WORLD): [(8, 0), (8, 8), (8, 8)],
    ("Ibcast", WORLD): [(0, 28), (0, 28), (28, 0)],
    ("Ialltoall", WORLD): [(12, 12)] * 3,
    ("Allreduce_init", WORLD): [(36, 36)] * 6,
    ("Dist_graph_create_adjacent", WORLD): [(0, 0)] * 3,
    ("Neighbor_allgather", "star"): [(8, 0), (8, 8), (8, 8)],
    ("Neighbor_alltoall", "star"): [(24, 0), (0, 12), (0, 12)],
    ("Comm_split", WORLD): [(0, 0)] * 3,
    ("Barrier", "pair"): [(0, 0)] * 2,
    ("Barrier", "single"): [(0, 0)],
    ("Intercomm_create", "pair"): [(0, 0)] * 2,
    ("Intercomm_create", "single"): [(0, 0)],
    ("Bcast", "bridge"): [(0, 0), (24, 0), (0, 24)],
    ("Allgather", "bridge"): [(4, 4), (4, 4), (4, 8)],
}


def test_collectives(mpi, veritrace):
    program = mpi.compile("programs/collectives.c", flags=["-w"])
    result = mpi.run(program, ranks=3, preload="VT")
    assert result.stdout.count("sum 6") == 3
    found = {}
    for row in sorted(veritrace.csv("events", result.trace), key=lambda row: row["rank"]):
        if row["kind"] == "collective":
            name = re.sub("^MPIX?_", "", row["function"])
            found.setdefault((name, row["communicator"]), []).append(
                (row["sent_bytes"], row["received_bytes"]))
    assert found == COLLECTIVES
    assert [(row["calls"], row["bytes"]) for row in veritrace.csv("collectives", result.trace)
            if row["operation"] == "MPI_Alltoallv"] == [(3, 72)]
    veritrace("verify", result.trace)


def test_one_sided_and_files(mpi, veritrace):
    program = mpi.compile("programs/transfers.c", flags=["-Wno-stringop-overflow"])
    result = mpi.run(program, preload="VT")
    assert result.stdout.count("no such file") == 2
    events = [row for row in veritrace.csv("events", result.trace) if row["rank"] == 0]
    assert [(row["function"], row["peer"], row["sent_bytes"], row["received_bytes"])
            for row in events if row["kind"] != "collective" and row["sent_bytes"] != ""] == [
        ("MPI_Put", 1, 8, 0), ("MPI_Get", 1, 0, 12), ("MPI_Accumulate", 1, 16, 0),
        ("MPI_Get_accumulate", 1, 20, 20), ("MPI_Fetch_and_op", 1, 0, 4),
        ("MPI_Compare_and_swap", 1, 4, 4), ("MPI_Rget", 1, 0, 24)]
    assert [(row["function"], row["kind"], row["offset"], row["bytes"])
            for row in events if row["object"] == "data"] == [
        ("MPI_File_write_at_all", "write", 0, 40),
        *[("MPI_File_sync", "file_collective", "", 0)] * 2, ("MPI_File_read", "read", "", 12),
        ("MPI_File_read_at", "read", 60, 20), ("MPI_File_iwrite_at", "write", 80, 28),
        ("MPI_File_close", "file_collective", "", 0)]
    # The calls that MPI-IO makes inside the library are not the program's.
    assert {row["depth"] for row in events if row["kind"] == "call"} == {0}
    veritrace("verify", result.trace)


@pytest.mark.skipif(bool(SANITIZER), reason="the sanitizer replaces the allocator")
def test_a_datatype_that_is_freed_unseen_leaves_no_size_behind(mpi, veritrace):
    result = mpi.run(mpi.compile("programs/unseen_free.c"), ranks=1, preload="VT")
    assert result.stdout == "reused\n"
    assert [row["bytes"] for row in veritrace.csv("events", result.trace)
            if row["kind"] == "send"] == list(range(1, 21))
