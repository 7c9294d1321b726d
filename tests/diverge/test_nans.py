"""`veritrace diverge --nan` on real jobs."""

from pathlib import Path

import pytest

from diverge.runs import first, record, rows, solver, told
from status.stalls import under_one_mpi

PLACE = "rank function cause step element variable"


def test_a_nan_among_sentinels_in_a_job_that_crashed(mpi, veritrace):
    trace = solver(mpi, "sentinels", "nan:2:7", "crash:0:15")
    assert first(veritrace, "--nan", trace, columns=PLACE) == (2, "MPI_Send", "nan", 7, 17, "field")
    assert [(row["rank"], row["cause"]) for row in rows(veritrace, "--nan", trace)[1:]] == [
        (3, "received"), (0, "received"), (1, "received")]
    text = told(veritrace, "--nan", trace)
    assert "17 of field" in text and "taken for sentinels" in text


@under_one_mpi(0)
def test_sentinels_alone_are_no_finding(mpi, veritrace):
    assert "No new NaN" in told(veritrace, "--nan", solver(mpi, "sentinels"), status=0)


@under_one_mpi(1)
def test_an_infinity(mpi, veritrace):
    assert first(veritrace, "--nan", solver(mpi, "infinity:3:11"), columns=PLACE) == (
        3, "MPI_Send", "infinity", 11, 17, "field")


@pytest.mark.parametrize("language", ["fortran", "python"])
def test_other_languages(mpi, veritrace, language):
    program = (mpi.compile("programs/waves.f90") if language == "fortran"
               else [mpi.python, Path(__file__).parent / "programs/waves.py"])
    good, bad = record(mpi, program)[1], record(mpi, program, "nan")[1]
    assert first(veritrace, good, bad) in [(1, function, 7, "computation", 6)
                                           for function in ("MPI_Allreduce", "MPI_Allreduce_c")]
    assert first(veritrace, "--nan", bad, columns="rank step element") == (1, 6, 3)
    assert ("3 of psi," if language == "fortran" else "3 of the payload,") in told(
        veritrace, "--nan", bad)
    told(veritrace, "--nan", good, status=0)
    if language == "fortran":
        assert first(veritrace, "--nan", bad, "--ignore=MPI_Allreduce",
                     columns="rank step element variable") == (0, 9, 2, "exact")
