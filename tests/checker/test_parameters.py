"""LOCAL:MPI:CALL_FAILED, error handlers, and the other languages."""

import pytest

from checker.reports import GO_ON, assert_clean, check, line_of
from harness.paths import source_file

SOURCE = "core/parameters.c"

EXPECTED = {
    "destination": "Destination 9 is outside a communicator of size 1.",
    "source": "Source -7 is outside a communicator of size 1.",
    "count": "The receive count is negative: -1.",
    "tag": "Tag -9 is negative.",
    "wildcard_tag": "MPI_ANY_TAG is only for receiving.",
    "null_buffer": "The send buffer is a null pointer, but the count is 1.",
    "null_type": "The send datatype is MPI_DATATYPE_NULL.",
    "null_comm": "The communicator is MPI_COMM_NULL.",
    "null_result": "The argument rank is a null pointer.",
    "uncommitted_type": "The send datatype has not been committed.",
    "freed_type": "The send datatype has been freed.",
    "freed_comm": "The communicator has been freed.",
    "freeing_the_world": "MPI_COMM_WORLD is predefined and cannot be freed.",
    "local_reduction": "The operation MPI_MAXLOC is not defined for MPI_INT.",
    "no_grid": "The communicator has no Cartesian topology.",
    "negative_extents": "Dimension 0 is negative: -1.",
    "large_grid": "The grid has 6 places, but the communicator has size 1.",
    "found_by_mpi": "The call failed with error code",
}


@pytest.fixture(scope="module")
def reports(mpi):
    result, found = check(mpi, mpi.compile(SOURCE), ranks=1, args=list(EXPECTED), env=GO_ON)
    assert "finished" in result.stdout and len(found) == len(EXPECTED), str(result)
    return dict(zip(EXPECTED, found))


@pytest.mark.parametrize("scenario", EXPECTED)
def test_every_mpi_gives_the_same_report(reports, scenario):
    report = reports[scenario]
    assert (report.check, report.severity) == ("LOCAL:MPI:CALL_FAILED", "error")
    assert report.text.startswith(EXPECTED[scenario]) and report.within(scenario)


def test_a_report_shows_the_stack_and_the_handles_past(reports):
    assert [(frame.function, frame.line) for frame in reports["destination"].calls[0].frames] == [
        ("destination", line_of(SOURCE, "to rank 9")),
        ("main", line_of("core/scenario.h", "scenario->run()"))]
    assert [call.function for call in reports["freed_comm"].calls] == ["MPI_Barrier",
                                                                       "MPI_Comm_free"]
    assert reports["uncommitted_type"].calls[1].function == "MPI_Type_contiguous"


def test_legal_calls_and_handled_errors_are_silent(mpi):
    scenarios = ["ignored_arguments", "grid", "reused_handles", "missing_file", "own_handlers"]
    assert_clean(check(mpi, mpi.compile(SOURCE), args=scenarios)[0])


def test_fortran(mpi):
    result, (report,) = check(mpi, mpi.compile("core/roots.f90"))
    assert "total 41\n" in result.stdout
    assert report.check == "GLOBAL:COLLECTIVE:ROOT_MISMATCH"
    assert [call.line for call in report.calls] == [line_of("core/roots.f90", "MPI_Bcast")] * 2
    assert report.calls[1].text.startswith("mpi_bcast_(*buffer=0x")
    assert report.calls[1].text.endswith("MPI_INTEGER, root=1, comm=MPI_COMM_WORLD, *ierr)")


def test_mpi4py_gets_its_exceptions_and_a_mismatch_is_still_reported(mpi):
    result, found = check(mpi, [mpi.python, source_file("core/roots.py")])
    assert [report.check for report in found] == ["GLOBAL:COLLECTIVE:ROOT_MISMATCH"], str(result)
    assert result.returncode != 0
