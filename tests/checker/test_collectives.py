"""The GLOBAL:COLLECTIVE checks."""

import re

import pytest

from checker.reports import GO_ON, assert_clean, check, line_of, tallies
from checker.scenarios import build
from harness.paths import source_file

WRONG = "core/wrong_collectives.c"
LEGAL = "core/legal_collectives.c"

OPERATION = "GLOBAL:COLLECTIVE:OPERATION_MISMATCH"
ROOT = "GLOBAL:COLLECTIVE:ROOT_MISMATCH"
REDUCTION = "GLOBAL:COLLECTIVE:REDUCTION_OPERATION_MISMATCH"
PARAMETER = "GLOBAL:COLLECTIVE:INVALID_PARAMETER"
SIZE = "GLOBAL:COLLECTIVE:SIZE_MISMATCH"
DATATYPE = "GLOBAL:COLLECTIVE:DATATYPE:MISMATCH"
COMM_FREE = "GLOBAL:COLLECTIVE:COMM_FREE_MISMATCH"

# One job runs these in order. Each gives one report, which holds these texts.
EXPECTED = {
    "operations": (OPERATION, "[0,2] MPI_Bcast is called", "[1] MPI_Barrier is called",
                   "The reference is the operation of rank 0. Ranks that differ: 1."),
    "root_skips_empty_gatherv": (OPERATION, "[1-2] MPI_Gatherv is called"),
    "constructors": (OPERATION, "[0] MPI_Comm_dup", "[1-2] MPI_Comm_split",
                     "of rank 0. Ranks that differ: 1-2."),
    "roots": (ROOT, "[0-1] The root is 0", "[2] The root is 1",
              "The reference is the root of rank 0. Ranks that differ: 2."),
    "reductions": (REDUCTION, "[0,2] The operation is MPI_SUM", "[1] The operation is MPI_MAX",
                   "The reference is the reduction of rank 0. Ranks that differ: 1."),
    "parameters": (PARAMETER, "[1] The send count is negative: -1.",
                   "[2] Root 3 is outside a communicator of size 3."),
    "unfit_operation": (PARAMETER, "[0-2] The operation MPI_BAND is not defined for MPI_FLOAT."),
    "operation_on_derived_type": (PARAMETER, "MPI_SUM is not defined for a derived datatype"),
    "in_place_off_the_root": (PARAMETER, "[1-2] MPI_IN_PLACE cannot be the send buffer"),
    "missing_counts": (PARAMETER, "[0] The array of receive counts is a null pointer."),
    "no_topology": (PARAMETER, "[0-2] The communicator has no topology."),
    "one_rank_handles_its_fault": (PARAMETER, "[1] The count is negative: -1."),
    "grids": (PARAMETER, "the same topology", "[0-1] One is", "[2] Another is"),
    "overlapping_groups": (PARAMETER, "disagree on the groups of MPI_Comm_create",
                           "[0-1] The group holds ranks 0-1", "[2] The group holds ranks 1-2"),
    "group_in_another_order": (PARAMETER, "[1] The group holds ranks 1-2,0"),
    "member_gives_no_group": (PARAMETER, "[0-1] The group holds ranks 0,2",
                              "[2] The group is empty"),
    "groups_on_one_side": (PARAMETER, "[1] The group holds rank 1", "[2] The group holds rank 2"),
    "int_and_long": (DATATYPE, "element 0 is MPI_INT on rank 0, but MPI_LONG on rank 2"),
    "longer_broadcast": (SIZE, "[0] Sends 2 x MPI_INT (8 bytes)",
                         "[1-2] Expects 3 x MPI_INT (12 bytes)"),
    "gatherv_size": (SIZE, "rank 2 sends 12 bytes to rank 0, which expects 8."),
    "scatterv_swapped_counts": (SIZE, "rank 0 sends 12 bytes to rank 1, which expects 8."),
    "gather_at_the_root": (DATATYPE, "MPI_FLOAT on rank 1, but MPI_INT on rank 1"),
    "alltoallv_silence": (SIZE, "[1] Sends nothing", "rank 1 sends 0 bytes to rank 2"),
    "alltoallw_types": (DATATYPE, "element 2 is MPI_FLOAT on rank 2, but MPI_INT on rank 0",
                        "{2 x MPI_INT, MPI_FLOAT}", "[0] Expects 3 x MPI_INT"),
    "reduce_scatter_counts": (SIZE, "rank 0 sends 4 bytes to rank 1, which expects 8."),
    "neighbours": (SIZE, "rank 1 sends 8 bytes to rank 2, which expects 4."),
    "intercomm_roots": (ROOT, "[0] The root is 0", "[1] The root is MPI_PROC_NULL",
                        "[2] The root is MPI_ROOT"),
    "intercomm_without_root": (ROOT, "[1-2] The root is MPI_PROC_NULL"),
    "intercomm_types": (DATATYPE, "MPI_UNSIGNED on rank 2, but MPI_INT on rank 0"),
    "nonblocking_reductions": (REDUCTION, "[1] The operation is MPI_MIN"),
    "persistent_roots": (ROOT, "[2] The root is 2"),
    "unreadable": ("LOCAL:MEMORY:INACCESSIBLE", "cannot be read"),
    "corrupted": ("GLOBAL:COLLECTIVE:DATA_TRANSMISSION_CORRUPTED",
                  "rank 2 did not get the data that rank 0 sent"),
    "freed_by_one": (COMM_FREE, "Only some of the ranks of DUP COMM_WORLD have freed it."),
    "finalize_too_early": (OPERATION, "[0] MPI_Finalize is called", "[1-2] MPI_Bcast is called"),
}


@pytest.fixture(scope="module")
def wrong_job(mpi):
    return check(mpi, build(mpi, WRONG), ranks=3, args=list(EXPECTED),
                 env={**GO_ON, "VT_CHECK": "LOCAL:COMM:NOT_FREED off"})


@pytest.mark.parametrize("scenario", EXPECTED)
def test_a_disagreement_gives_one_report(wrong_job, scenario):
    result, reports = wrong_job
    name, *texts = EXPECTED[scenario]
    found = [report for report in reports if report.within(scenario)]
    assert [report.check for report in found] == [name], str(result)
    assert [text for text in texts if text not in found[0].text] == [], found[0].text


def test_the_program_goes_on_and_fails_in_the_end(wrong_job):
    result, reports = wrong_job
    assert (result.stdout.splitlines()[:1], result.returncode) == (["finished"], 1), str(result)
    assert len(reports) == len(EXPECTED)
    assert tallies(result.stderr)[ROOT] == (4, 0)
    assert tallies(result.stderr)[COMM_FREE] == (0, 1)


def test_a_report_shows_the_call_and_line_of_each_side(wrong_job):
    (report,) = [report for report in wrong_job[1] if report.within("operations")]
    assert [(call.ranks, call.line) for call in report.calls] == [
        ([0, 2], line_of(WRONG, "the broadcast")), ([1], line_of(WRONG, "the barrier"))]
    assert re.fullmatch(r"MPI_Bcast\(\*buffer=0x\w+, count=1, datatype=MPI_INT, root=0, "
                        r"comm=MPI_COMM_WORLD\)", report.calls[0].text)


@pytest.mark.parametrize("scenario, name", [
    ("nonblocking_roots", ROOT),
    ("nonblocking_sizes", SIZE),
    ("blocking_and_nonblocking", OPERATION),
    ("hints_of_one_rank", OPERATION),
    ("freed_in_use", COMM_FREE),
    ("failed_in_mpi", "LOCAL:MPI:CALL_FAILED"),
    ("crossed_barriers", "GLOBAL:DEADLOCK:HARD"),
    ("crossed_broadcasts", "GLOBAL:DEADLOCK:POTENTIAL"),
])
def test_a_job_that_cannot_go_on_ends(mpi, scenario, name):
    result, reports = check(mpi, build(mpi, WRONG), args=[scenario], env=GO_ON)
    assert [(report.check, report.severity) for report in reports] == [(name, "fatal error")]
    assert result.returncode != 0


def test_overlapping_blocks_are_not_also_called_corrupt(mpi):
    result, reports = check(mpi, build(mpi, WRONG), ranks=3, args=["overlapping_blocks"])
    assert {report.check for report in reports} == {"LOCAL:MEMORY:OVERLAP"}
    assert result.returncode == 0


def test_a_program_that_handles_errors_gets_mpis_answer_on_an_operation(mpi):
    result, reports = check(mpi, build(mpi, WRONG), ranks=2, args=["extended_operation"])
    assert reports == []
    assert result.stdout == mpi.run(build(mpi, WRONG), args=["extended_operation"]).stdout


def test_pointers_one_byte_apart_overlap(mpi):
    _, reports = check(mpi, build(mpi, WRONG), ranks=1, args=["pointers_one_byte_apart"])
    assert reports[0].check == "LOCAL:MEMORY:OVERLAP"  # MPICH then fails an assertion


def test_a_check_that_is_off_lets_the_operation_run(mpi):
    env = {"VT_CHECK": "GLOBAL:COLLECTIVE:** off GLOBAL:DEADLOCK:POTENTIAL off LOCAL:COMM:* off"}
    result, _ = check(mpi, build(mpi, WRONG), env=env,
                      args=["crossed_broadcasts", "nonblocking_reductions", "freed_by_one"])
    assert_clean(result)


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_legal_collectives_are_silent(mpi, ranks):
    scenarios = re.findall(r"SCENARIO\((\w+)\)", source_file(LEGAL).read_text())
    threaded = ranks == 2
    result, _ = check(mpi, build(mpi, LEGAL), ranks=ranks, env={"THREADS": 1} if threaded else {},
                      args=[name for name in scenarios if threaded or name != "threads"])
    assert_clean(result)
    assert result.stdout == "finished\n"


def test_random_exchanges_are_reported_exactly_where_they_were_spoilt(mpi):
    result, reports = check(mpi, build(mpi, "core/random_collectives.c"), ranks=3,
                            env={**GO_ON, "VT_CHECK": "LOCAL:MEMORY:TYPE_MISMATCH off"},
                            args=["half_spoilt"])
    spoilt = re.findall(r"element (\d+) from (\d+) to (\d+)", result.stdout)
    found = [re.search(r"element (\d+) is MPI_FLOAT on rank (\d+), but \w+ on rank (\d+)",
                       report.text).groups() for report in reports]
    assert "finished" in result.stdout and len(spoilt) > 10, str(result)
    assert sorted(found) == sorted(spoilt)


def test_by_default_a_rank_that_finalizes_too_early_ends_the_job(mpi):
    result, reports = check(mpi, build(mpi, WRONG), args=["finalize_too_early"])
    assert [(report.check, report.severity) for report in reports] == [(OPERATION, "error")]
    assert result.returncode != 0 and "finished" not in result.stdout
