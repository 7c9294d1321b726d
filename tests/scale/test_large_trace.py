"""A generated trace of many ranks is read with 1,024 open files and 2 GB of address space."""

import pytest

from analyzer.planted import Trace
from harness import LONG

RANKS, STEPS = (16_384, 50) if LONG else (2_048, 2)
LATE = 1_234


@pytest.fixture(scope="module")
def trace():
    """A halo exchange and a sum in each step, for which one rank comes 4 ms late."""
    planted = Trace(RANKS, hosts=[f"node{rank // 128}" for rank in range(RANKS)])
    for rank, process in enumerate(planted):
        for step in range(STEPS):
            at = 10 * step + 1
            receive = process.irecv(at, source=(rank - 1) % RANKS, line=10)
            send = process.isend(at, to=(rank + 1) % RANKS, line=11)
            process.wait(at, at + 1, receive, send, line=12, name="MPI_Waitall")
            process.collective("Allreduce", at + (6 if rank == LATE else 2), at + 7, line=13)
    return planted.write(file_per_rank=True)


def run_limited(veritrace, *args):
    result = veritrace.limited(*args, megabytes=2000, timeout=600)
    assert result.stderr == ""
    return result.stdout


def test_summary(veritrace, trace):
    assert f"{RANKS} ranks" in run_limited(veritrace, "summary", trace).replace(",", "")


def test_waits(veritrace, trace):
    header, *rows = run_limited(veritrace, "waits", "--format", "csv", trace).splitlines()
    waits = [dict(zip(header.split(","), row.split(","))) for row in rows]
    assert {int(wait["rank"]) for wait in waits} == set(range(RANKS)) - {LATE}
    assert {(wait["cause_rank"], round(float(wait["seconds"]), 6)) for wait in waits} == {
        (str(LATE), round(0.004 * STEPS, 6))}


def test_report(mpi, veritrace, trace, tmp_path):
    run_limited(veritrace, "report", trace, "-o", "report.html")
    page = (tmp_path / "report.html").read_bytes()
    assert 100_000 < len(page) < 50_000_000
    mpi.run([veritrace.path, "report", "--parallel", trace, "-o", "parallel.html"], ranks=3)
    assert (tmp_path / "parallel.html").read_bytes() == page
