"""The checks of messages, buffers and requests."""

import os
import re
import shutil

import pytest

from checker.reports import GO_ON, assert_clean, check, line_of, tallies
from checker.scenarios import build, scenarios_in
from harness.paths import SANITIZER, source_file

WRONG = "p2p/wrong_messages.c"
LEGAL = "p2p/legal_messages.c"

MISMATCH = "GLOBAL:MSG:DATATYPE:MISMATCH"
PENDING = "GLOBAL:MSG:PENDING"
OVERLAP = "LOCAL:MEMORY:OVERLAP"
ILLEGAL_CALL = "LOCAL:REQUEST:ILLEGAL_CALL"
REQUEST_LEAK = "LOCAL:REQUEST:NOT_FREED"
TYPE_LEAK = "LOCAL:DATATYPE:NOT_FREED"

# One job runs these in order. Each gives one report, which holds these texts.
EXPECTED = {
    "int_as_unsigned": (MISMATCH, "Sent:     1 x MPI_INT", "Expected: 1 x MPI_UNSIGNED"),
    "records": (MISMATCH, "Sent:     3 x {2 x MPI_INT, MPI_FLOAT}", "Expected: 9 x MPI_INT",
                "element 2 (counted from 0) is sent as MPI_FLOAT, where MPI_INT is expected."),
    "too_long": (MISMATCH, "A message of 20 bytes is too long for a receive of 16 bytes.",
                 "element 4 (counted from 0) is sent as MPI_INT, where no more is expected."),
    "too_long_in_waitall": (MISMATCH, "12 bytes is too long for a receive of 8 bytes."),
    "wildcards": (MISMATCH, "Sent:     1 x MPI_FLOAT", "Expected: 1 x MPI_INT"),
    "persistent": (MISMATCH, "Sent:     2 x MPI_FLOAT", "Expected: 1 x MPI_DOUBLE"),
    "matched_probe": (MISMATCH, "Expected: 4 x MPI_BYTE"),
    "sendrecv": (MISMATCH, "Expected: 1 x MPI_FLOAT"),
    "intercommunicator": (MISMATCH, "Sent:     2 x MPI_SHORT"),
    "partitioned": (MISMATCH, "Sent:     6 x MPI_INT", "Expected: 6 x MPI_FLOAT"),
    "partition_refilled": ("LOCAL:MEMORY:ILLEGAL_MODIFICATION", "was changed while MPI owned it.",
                           "MPI took it for the persistent request made at:"),
    "partition_freed": ("LOCAL:MEMORY:OUT_OF_BOUNDS", "which was freed while MPI owned it."),
    "corrupted": ("GLOBAL:MSG:DATA_TRANSMISSION_CORRUPTED", "The 4 bytes received are not"),
    "refilled": ("LOCAL:MEMORY:ILLEGAL_MODIFICATION", "was changed while MPI owned it.",
                 "MPI has owned it since:"),
    "sent_while_received": (OVERLAP, "A send buffer overlaps", "a receive buffer that MPI still"),
    "crossed_columns": (OVERLAP, "A receive buffer overlaps", "a receive buffer that MPI still"),
    "sendrecv_in_place": (OVERLAP, "A receive buffer overlaps", "a send buffer that MPI still"),
    "folded_receive": (OVERLAP, "twice."),
    "unreadable": ("LOCAL:MEMORY:INACCESSIBLE", "The send buffer of 8 bytes"),
    "started_twice": (ILLEGAL_CALL, "started while it is active.", "It was started at:"),
    "started_but_not_persistent": (ILLEGAL_CALL, "Only a persistent request can be started."),
    "completed_twice": (ILLEGAL_CALL, "a copy of one that has been completed or freed."),
    "listed_twice": (ILLEGAL_CALL, "The array holds one active request twice."),
    "collective_freed": (ILLEGAL_CALL, "an active collective cannot be freed."),
    "collective_cancelled": (ILLEGAL_CALL, "cannot be cancelled."),
    "receive_freed": ("LOCAL:REQUEST:PREMATURE_FREE", "An active receive request is freed"),
    "room_for_one": ("LOCAL:BUFFER:INSUFFICIENT_BUFFER", "not known to be received"),
    "never_completed": (REQUEST_LEAK, "1 request is still live in MPI_Finalize."),
    "types_left": (TYPE_LEAK, "3 datatypes are still live in MPI_Finalize.", "3 were made at:"),
    "probed_only": (PENDING, "tag 78 from rank 0 was matched by a probe, but never received."),
    "never_received": (PENDING, "A message of 12 bytes with tag 77 from rank 0 was never"),
}
THREADED = ["threads_share_a_tag", "another_thread_sends"]


def scenarios_of(mpi, source, names):
    available = scenarios_in(mpi, source)
    return [name for name in names if name in available]


@pytest.fixture(scope="module")
def wrong_job(mpi):
    return check(mpi, build(mpi, WRONG), args=scenarios_of(mpi, WRONG, EXPECTED), env=GO_ON)


def report_of(job, scenario):
    found = [report for report in job[1] if report.within(scenario)]
    assert len(found) == 1, str(job[0])
    return found[0]


@pytest.mark.parametrize("scenario", EXPECTED)
def test_a_fault_gives_one_report(mpi, wrong_job, scenario):
    if scenario not in scenarios_in(mpi, WRONG):
        pytest.skip(f"{mpi.name} lacks the calls of MPI 4")
    name, *texts = EXPECTED[scenario]
    report = report_of(wrong_job, scenario)
    assert report.check == name
    assert [text for text in texts if text not in report.text] == [], report.text


def test_the_program_goes_on_and_fails_in_the_end(mpi, wrong_job):
    result, reports = wrong_job
    assert (result.stdout.splitlines()[-1:], result.returncode) == (["finished"], 1), str(result)
    assert len(reports) == len(scenarios_of(mpi, WRONG, EXPECTED)), str(result)


@pytest.mark.parametrize("scenario, calls", [
    ("int_as_unsigned", [(0, "MPI_Send", "sends the int"), (1, "MPI_Recv", "expects an unsigned")]),
    ("refilled", [(0, "MPI_Isend", "sends what is refilled"),
                  (0, "MPI_Waitall", "finds the change")]),
    ("never_completed", [(0, "MPI_Isend", "is never completed")]),
])
def test_a_report_shows_the_calls_and_their_lines(wrong_job, scenario, calls):
    assert [(call.ranks, call.function, call.line)
            for call in report_of(wrong_job, scenario).calls] == [
        ([rank], function, line_of(WRONG, marker)) for rank, function, marker in calls]


def test_a_long_message_is_stopped_before_it_overruns_its_buffer(mpi):
    result, reports = check(mpi, build(mpi, WRONG), args=["far_too_long"])
    assert [report.check for report in reports] == [MISMATCH], str(result)
    assert result.returncode != 0


def test_a_growing_leak_is_reported_during_the_run(mpi):
    if mpi.name == "standard":
        pytest.skip("its handles are numbers that memory also holds by chance")
    result, reports = check(mpi, build(mpi, WRONG), args=["flood_of_requests"])
    assert [(report.check, report.description[0]) for report in reports] == [
        (REQUEST_LEAK, "One line has made 500 requests in a row, and all are live."),
        (REQUEST_LEAK, "100000 requests are still live in MPI_Finalize.")], str(result)
    assert result.stderr.index("500 requests") < result.stderr.index("past 1000")
    assert result.returncode == 0


def test_the_limits_of_leaks_and_pending_messages(mpi):
    limits = {"VT_CHECK_MAX_REQUESTS": 10, "VT_CHECK_MAX_DATATYPES": 11, "VT_CHECK_MAX_PENDING": 3}
    result, _ = check(mpi, build(mpi, WRONG), args=["a_dozen_of_each", "five_never_received"],
                      env=limits)
    assert tallies(result.stderr) == {REQUEST_LEAK: (0, 1), TYPE_LEAK: (0, 1), PENDING: (0, 3)}
    assert "10 requests in a row" in result.stderr and "11 datatypes in a row" in result.stderr


def test_checks_that_are_off_stay_silent(mpi):
    rules = "GLOBAL:MSG:** off LOCAL:MEMORY:** off LOCAL:*:NOT_FREED off"
    harmless = ["int_as_unsigned", "corrupted", "refilled", "crossed_columns", "never_completed",
                "types_left"]
    if not os.environ.get("VERITRACE_MPIS"):  # MPICH 5 itself aborts on an unmatched message
        harmless.append("never_received")
    assert_clean(check(mpi, build(mpi, WRONG), args=harmless, env={"VT_CHECK": rules})[0])


@pytest.mark.parametrize("env", [
    {"VT_DEADLOCK_TIMEOUT": "0.2s"},
    {"VT_CHECK": "GLOBAL:** off LOCAL:BUFFER:* off"},
], ids=["all_checks", "without_headers"])
def test_legal_programs_stay_silent(mpi, env):
    names = [name for name in scenarios_in(mpi, LEGAL) if name not in THREADED]
    assert_clean(check(mpi, build(mpi, LEGAL), ranks=3, args=names, env=env)[0])


def test_legal_threads_stay_silent(mpi):
    assert_clean(check(mpi, build(mpi, LEGAL), args=THREADED, env={"THREADS": 1})[0])


@pytest.mark.parametrize("seed, ranks", [(1, 2), (2, 3), (3, 4)])
def test_random_programs_stay_silent_and_compute_the_same(mpi, seed, ranks):
    program = build(mpi, "p2p/random_program.c")
    options = {"ranks": ranks, "args": ["rounds"], "env": {"SEED": seed}}
    plain = mpi.run(program, **options)
    checked, _ = check(mpi, program, **options)
    assert_clean(checked)
    assert sorted(checked.stdout.splitlines()) == sorted(plain.stdout.splitlines())
    assert len(re.findall(r"rank \d: [1-9]", plain.stdout)) == ranks


@pytest.mark.parametrize("language, sent, expected", [
    ("fortran", "1 x MPI_INTEGER", "1 x MPI_REAL"),
    ("python", "2 x MPI_INT", "1 x MPI_DOUBLE"),
])
def test_other_languages(mpi, language, sent, expected):
    program = (mpi.compile("p2p/messages.f90") if language == "fortran"
               else [mpi.python, source_file("p2p/messages.py")])
    assert_clean(check(mpi, program, args=["none"])[0])

    result, reports = check(mpi, program, args=["types"])
    assert [report.check for report in reports] == [MISMATCH], str(result)
    assert f"Sent:     {sent}\nExpected: {expected}" in reports[0].text
    if language == "fortran":
        assert reports[0].calls[1].line == line_of("p2p/messages.f90", "expects a real")

    result, reports = check(mpi, program, args=["deadlock"])
    assert [report.check for report in reports] == ["GLOBAL:DEADLOCK:HARD"], str(result)
    assert "none can go on" in reports[0].text


@pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer's runtime does not start in Valgrind")
def test_valgrind_sees_owned_buffers_and_undefined_messages(mpi, tmp_path):
    if not shutil.which("valgrind"):
        pytest.skip("valgrind is not installed")
    source = "p2p/under_valgrind.c"
    valgrind = ["valgrind", "-q", "--log-file=memcheck.%p", "--read-inline-info=no"]
    result, _ = check(mpi, [*valgrind, build(mpi, source)], args=scenarios_in(mpi, source),
                      timeout=600)
    assert_clean(result)
    assert "CHECK LOCAL:MEMORY:ILLEGAL_ACCESS ON" in result.stderr
    logs = "".join(log.read_text() for log in tmp_path.glob("memcheck.*"))
    errors = {name: [error for error in re.split(r"==\d+== \n", logs) if f" {name} (" in error]
              for name in scenarios_in(mpi, source)}
    assert {name: len(found) for name, found in errors.items()} == {
        "uses_what_was_never_set": 1, "uses_what_was_set": 0, "reads_too_early": 1,
        "reads_a_gap": 0}, logs
    assert "depends on uninitialised value" in errors["uses_what_was_never_set"][0]
    assert "buffer that MPI_Irecv owns (LOCAL:MEMORY:ILLEGAL_ACCESS)" in errors[
        "reads_too_early"][0]
