"""Traces of every format version keep opening, whole. The fixtures are never written anew.

v1/zlib.stf and v1/zstd.stf: mpi-examples/halo.c, 20 steps on 2 ranks, as one file and as several.
v1/died.stf and v2/died.stf: a job whose ranks ended without warning, so its last events are in live
files.
v1/filtered.stf: twelve messages of 4 to 48 bytes; a filter left out the send of every third.
v2/paths.stf: the loop `deep` of bench/, 300 steps on 2 ranks, with changing sizes and many paths.
"""

import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "fixtures"


def calls(veritrace, trace):
    return {row["function"]: row["calls"] for row in veritrace.csv("functions", trace)}


@pytest.mark.parametrize("codec, waitall_s", [("zlib", 0.001203447), ("zstd", 0.002420166)])
def test_version_1(veritrace, codec, waitall_s):
    if codec == "zstd" and "zstd: yes" not in veritrace("version").stdout:
        pytest.skip("this build lacks zstd")
    trace = FIXTURES / f"v1/{codec}.stf"
    assert "records in order: 622" in veritrace("verify", trace).stdout
    rows = {row["function"]: row for row in veritrace.csv("functions", trace)}
    assert [rows[name]["calls"] for name in ("MPI_Isend", "MPI_Irecv", "MPI_Waitall")] == [
        80, 80, 40]
    assert rows["MPI_Waitall"]["total_s"] == waitall_s
    assert [(row["sender"], row["receiver"], row["count"], row["bytes"])
            for row in veritrace.csv("messages", trace)] == [(0, 1, 20, 81920), (1, 0, 20, 81920)]


def test_version_1_of_a_job_that_died(veritrace):
    if "zstd: yes" not in veritrace("version").stdout:
        pytest.skip("this build lacks zstd")
    trace = FIXTURES / "v1/died.stf"
    assert "records in order: 20033" in veritrace("verify", trace).stdout
    assert calls(veritrace, trace)["MPI_Send"] == 10000
    assert "rank 1: in MPI_Recv at steps.c:40" in veritrace("summary", trace).stdout


def test_version_1_with_a_filter(veritrace):
    """Its SKIPPED records have one key less than today's."""
    [row] = veritrace.csv("messages", FIXTURES / "v1/filtered.stf")
    assert (row["count"], row["bytes"], row["total_s"]) == (12, 312, 0.000044251)


def test_version_1_with_a_renamed_index(veritrace):
    if "zstd: yes" not in veritrace("version").stdout:
        pytest.skip("this build lacks zstd")
    for file in FIXTURES.glob("v1/*.stf*"):
        shutil.copy(file, ".")
    Path("died.stf").rename("kept.stf")
    assert "records in order: 20033" in veritrace("verify", "kept.stf").stdout


def test_version_2(veritrace):
    trace = FIXTURES / "v2/paths.stf"
    assert "records in order: 15428" in veritrace("verify", trace).stdout
    [waitany] = [row for row in veritrace.csv("functions", trace)
                 if row["function"] == "MPI_Waitany"]
    assert (waitany["calls"], waitany["total_s"]) == (2400, 0.001879777)
    assert [(row["sender"], row["receiver"], row["count"], row["bytes"])
            for row in veritrace.csv("messages", trace)] == [
        (0, 1, 600, 134992), (1, 0, 600, 140000)]
    stack = next(row["stack"] for row in veritrace.csv("events", trace)
                 if row["function"] == "MPI_Allreduce")
    assert stack.startswith("mp_sum (deep.c:38) < dot_products (deep.c:59) < kernel_0 ")
    assert stack.endswith(" < take_turn (main.c:90) < main (main.c:137)")


def test_version_2_of_a_job_that_died(veritrace):
    if "zstd: yes" not in veritrace("version").stdout:
        pytest.skip("this build lacks zstd")
    trace = FIXTURES / "v2/died.stf"
    assert "records in order: 20035" in veritrace("verify", trace).stdout
    assert calls(veritrace, trace)["MPI_Send"] == 10000
    assert "rank 1: in MPI_Recv at steps.c:45" in veritrace("summary", trace).stdout
