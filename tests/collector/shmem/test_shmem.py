"""Open MPI's OpenSHMEM."""

import platform
import shutil
from pathlib import Path

import pytest

from harness import job
from harness.paths import environment
from viewer.browser import serving

# Debian's OpenSHMEM needs UCX, and crashes at its end with the one-sided component "rdma".
LAUNCHER = {"OMPI_MCA_osc": "^rdma", "UCX_TLS": "self,sm", "UCX_LOG_LEVEL": "error"}


@pytest.fixture(scope="module")
def run(mpi, tmp_path_factory):
    if mpi.name != "openmpi" or not shutil.which("oshcc") or platform.machine() != "x86_64":
        pytest.skip("needs Open MPI's oshcc on x86-64")

    def build_and_run(preload, source="ring.c"):
        program = tmp_path_factory.mktemp("shmem") / Path(source).stem
        job.run(["oshcc", "-g", "-O1", "-o", program, Path(__file__).with_name(source)],
                env=environment())
        return mpi.run(program, ranks=3, preload=preload, launcher_env=LAUNCHER,
                       cwd=tmp_path_factory.mktemp("job"))
    return build_and_run


@pytest.fixture(scope="module")
def trace(run):
    return run("VT").trace


def transfers(veritrace, trace):
    return [(row["function"], row["peer"], row["bytes"]) for row in veritrace.csv("events", trace)
            if row["rank"] == 2 and row["peer"] != "" and row["kind"] != "collective"]


def test_peers_and_sizes(veritrace, trace):
    veritrace("verify", trace)
    assert transfers(veritrace, trace) == [
        ("shmem_long_put", 0, 800), ("shmem_double_p", 0, 8), ("shmem_ctx_iput32", 0, 8),
        ("shmem_long_atomic_add", 0, 8), ("shmem_double_g", 0, 8), ("shmem_getmem", 0, 24),
        ("shmem_long_atomic_compare_swap", 0, 8)]
    functions = veritrace.csv("functions", trace)
    assert {row["class"] for row in functions} == {"SHMEM", "Application"}
    calls = {row["function"]: row["calls"] for row in functions}
    assert (calls["shmem_init"], calls["shmem_long_test"], calls["shmem_finalize"]) == (3, 3000, 3)


def test_collectives_and_waiting(veritrace, trace):
    assert {(row["operation"], row["communicator"]): (row["calls"], row["bytes"])
            for row in veritrace.csv("collectives", trace)} == {
        ("shmem_barrier_all", "SHMEM_WORLD"): (6, 0),
        ("shmem_broadcast64", "SHMEM_WORLD"): (3, 240),
        ("shmem_int_sum_to_all", "SHMEM PEs 0:2:2"): (2, 32)}
    assert sum(row["seconds"] for row in veritrace.csv("waits", trace)
               if row["function"] == "shmem_barrier_all") > 0.05


def test_through_otf2(veritrace, trace):
    veritrace("export", trace, "--to", "otf2", "-o", "out")
    veritrace("import", "out/ring.otf2", "-o", "back.stf")
    assert transfers(veritrace, "back.stf") == transfers(veritrace, trace) != []


def test_the_viewer_has_the_transfers(trace):
    with serving(trace) as server:
        names = [name for name, *_ in server.ask("meta")["functions"]]
        words = server.ask("links")["operations"]["rows"]
    links = {(names[words[i + 7]], *words[i + 5:i + 7], words[i + 10])
             for i in range(0, len(words), 16)}
    assert ("shmem_long_put", 2, 0, 800) in links


def test_the_checker_takes_no_offence(run):
    assert "ERROR" not in run("VTmc").output


def test_shmem_finalize_may_end_mpi(run, veritrace):
    assert "without finding any problems" in run("VTmc", "with_mpi.c").output
    functions = veritrace.csv("functions", run("VT", "with_mpi.c").trace)
    assert [row["calls"] for row in functions if row["function"] == "MPI_Barrier"] == [3]


def test_the_summary_names_the_time(run, veritrace):
    trace = run("VT", "with_mpi.c").trace
    split = {row["name"]: row["seconds"] for row in veritrace.csv("summary", trace)
             if row["section"] == "time"}
    row, = [row for row in veritrace.csv("functions", trace, "--group=class")
            if row["class"] == "SHMEM"]
    named = split["shmem"] + split["shmem_setup"]
    assert 0 < row["self_s"] - 1e-8 <= named <= row["total_s"] + 1e-8
