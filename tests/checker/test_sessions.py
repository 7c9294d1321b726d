"""Programs that use MPI sessions."""

import os

import pytest

from checker.reports import assert_clean, check

HARD = "GLOBAL:DEADLOCK:HARD"


@pytest.fixture
def run(mpi):
    if mpi.name == "openmpi" and not os.environ.get("VERITRACE_MPIS"):
        pytest.skip("Debian's openmpi has no sessions")
    return lambda steps, **options: check(mpi, mpi.compile("core/sessions.c"), args=steps.split(),
                                          timeout=30, **options)


@pytest.mark.parametrize("steps", [
    "open open all sum free close all send receive sum free close",
    "open all sum free init world sum close finalize",
    "open all init sum finalize send receive sum free close",
    "init open all sum send finalize receive sum free close",
    "open all sum free close init world sum finalize",
    "open all sum free close open all sum free close _exit",
])
def test_legal_orders_of_starting_and_ending(run, steps):
    result, _ = run(steps)
    assert_clean(result)
    assert result.stdout == "sum 2\n" * 4


def test_callbacks_of_the_self_communicator_run_before_mpi_ends(run):
    result, _ = run("open all init keep free close finalize")
    assert_clean(result)
    assert result.stdout == "finalized 0\n" * 4
    assert "cut short" not in result.stderr


def test_what_a_late_callback_frees_is_no_leak(run):
    result, _ = run("open all init keep finalize free close")
    assert_clean(result)
    assert result.stdout.count("finalized") == 4


@pytest.mark.parametrize("steps, name, functions", [
    ("open all hang", HARD, ["MPI_Recv"] * 2),
    ("init open all hang", HARD, ["MPI_Recv"] * 2),
    ("open all receive close", HARD, ["MPI_Session_finalize", "MPI_Recv"]),
    ("open all free close init world hang", HARD, ["MPI_Recv"] * 2),
    ("open all free close open all hang", HARD, ["MPI_Recv"] * 2),
    ("open all send receive_real sum", "GLOBAL:MSG:DATATYPE:MISMATCH", ["MPI_Recv", "MPI_Send"]),
])
def test_errors_between_ranks_are_found(run, steps, name, functions):
    result, (report,) = run(steps)
    assert (report.check, sorted(call.function for call in report.calls)) == (
        name, sorted(functions))
    assert all(call.frames[0].file.endswith("sessions.c") for call in report.calls), str(result)
    assert result.returncode != 0


def test_a_rank_that_fails_between_two_starts_ends_the_job(run):
    result, reports = run("open all free close fail init finalize",
                          env={"VT_CHECK_TIMEOUT": "0.2s"})
    assert not reports
    assert result.returncode != 0


def test_a_hang_before_checking_can_begin_earns_a_warning(run):
    result, (report,) = run("open some",
                            env={"VT_DEADLOCK_WARNING": "0.3s", "VT_CHECK_MAX_REPORTS": 1})
    assert (report.check, report.calls[0].function) == (
        "GLOBAL:DEADLOCK:NO_PROGRESS", "MPI_Comm_create_from_group")
    assert result.returncode != 0
