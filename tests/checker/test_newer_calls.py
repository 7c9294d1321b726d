"""The calls of MPI 4.1 and 5.0, and recent extensions. scripts/test-mpi5 has MPIs for them."""

import pytest

from checker.reports import GO_ON, assert_clean, check
from checker.scenarios import build, scenarios_in

LEGAL = "p2p/newer_legal.c"
WRONG = "p2p/newer_wrong.c"
EXTENSIONS = "p2p/extensions.c"

SHORTAGE = "LOCAL:BUFFER:INSUFFICIENT_BUFFER"

# One job runs these in order. Each gives one report, which holds this text and shows this call.
EXPECTED = {
    "small_communicator_buffer": (SHORTAGE, "not known to be received", "MPI_Comm_attach_buffer"),
    "flush_not_awaited": (SHORTAGE, "not known to be received", "MPI_Buffer_attach"),
    "flush_first": ("GLOBAL:DEADLOCK:POTENTIAL", "0 -> 1 -> 0", "MPI_Comm_flush_buffer"),
    "changed_before_all_are_complete": (
        "LOCAL:MEMORY:ILLEGAL_MODIFICATION", "was changed while MPI owned it.", "MPI_Isend"),
    "status_of_a_stale_copy": (
        "LOCAL:REQUEST:ILLEGAL_CALL", "completed or freed.", "MPI_Request_get_status_any"),
    "status_is_no_completion": ("LOCAL:REQUEST:NOT_FREED", "1 request is still live", "MPI_Isend"),
    "other_value_type": (
        "GLOBAL:MSG:DATATYPE:MISMATCH", "sent as MPI_FLOAT, where MPI_INT is", "MPI_Send"),
    "hardware_info_left": ("LOCAL:INFO:NOT_FREED", "1 info object", "MPI_Get_hw_resource_info"),
}


def program(mpi, source):
    if not scenarios_in(mpi, source):
        pytest.skip(f"{mpi.name} lacks the calls in {source}")
    return build(mpi, source)


@pytest.fixture(scope="module")
def wrong_job(mpi):
    return check(mpi, program(mpi, WRONG), args=list(EXPECTED), env=GO_ON)


@pytest.mark.parametrize("scenario", EXPECTED)
def test_a_fault_gives_one_report(wrong_job, scenario):
    result, reports = wrong_job
    name, text, function = EXPECTED[scenario]
    found = [report for report in reports if report.within(scenario)]
    assert [report.check for report in found] == [name], str(result)
    assert text in found[0].text and function in [call.function for call in found[0].calls]
    assert len(reports) == len(EXPECTED) and result.stdout == "finished\n", str(result)


@pytest.mark.parametrize("scenario, name, text", [
    ("buffer_of_another_communicator", SHORTAGE, "No buffer is attached."),
    ("long_flush_first", "GLOBAL:DEADLOCK:HARD", "0 -> 1 -> 0"),
])
def test_a_fault_that_ends_the_job(mpi, scenario, name, text):
    result, reports = check(mpi, program(mpi, WRONG), args=[scenario])
    assert reports[0].check == name and text in reports[0].text, str(result)
    assert result.returncode != 0


@pytest.mark.parametrize("flags, env", [
    ([], {"VT_DEADLOCK_TIMEOUT": "0.2s"}),
    (["--strict"], {}),
    ([], {"VT_CHECK": "GLOBAL:** off LOCAL:BUFFER:* off"}),
], ids=["default", "strict", "without_headers"])
@pytest.mark.parametrize("source", [LEGAL, EXTENSIONS])
def test_legal_programs_stay_silent(mpi, veritrace, source, flags, env):
    names = [name for name in scenarios_in(mpi, source) if name != "streams"]
    assert_clean(mpi.run([veritrace.path, "check", *flags, program(mpi, source)], args=names,
                         env=env, check=False))


def test_the_communicators_of_streams_get_only_local_checks(mpi):
    if "streams" not in scenarios_in(mpi, EXTENSIONS):
        pytest.skip(f"{mpi.name} has no streams")
    result, reports = check(mpi, build(mpi, EXTENSIONS), args=["streams"])
    assert [(report.check, report.calls[0].function) for report in reports] == [
        ("LOCAL:COMM:NOT_FREED", "MPIX_Stream_comm_create_multiplex")], str(result)
    assert (result.stdout, result.returncode) == ("finished\n", 0)


@pytest.mark.parametrize("source", [LEGAL, EXTENSIONS])
def test_legal_programs_are_traced(mpi, veritrace, source):
    result = mpi.run(program(mpi, source), args=scenarios_in(mpi, source), preload="VT")
    recorded = {row["function"] for row in veritrace.csv("functions", result.trace)}
    assert recorded & {"MPI_Request_get_status_some", "MPIX_Stream_isend", "MPIX_Comm_iagree"}
    veritrace("verify", result.trace)
