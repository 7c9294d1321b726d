"""The GLOBAL:DEADLOCK checks on messages. test_messages.py has the legal neighbours."""

import re
from pathlib import Path

import pytest

from checker.reports import CHECKER, assert_clean, check, line_of, parse
from checker.scenarios import build

SOURCE = "p2p/deadlocks.c"
HARD = "GLOBAL:DEADLOCK:HARD"
POTENTIAL = "GLOBAL:DEADLOCK:POTENTIAL"
NO_PROGRESS = "GLOBAL:DEADLOCK:NO_PROGRESS"

PROVED = "These ranks wait for one another, and none can go on."
NO_FALLBACK = {"VT_DEADLOCK_TIMEOUT": "1h", "VT_CHECK_TIMEOUT": "0.5s"}

# One job runs these in order.
BUFFERED = {
    "short_sends": ["0 -> 1 -> 0", "Rank 0 waits for rank 1 to receive tag 0",
                    "Rank 1 waits for rank 0 to receive tag 0"],
    "short_waits": ["Its request for rank 1 to receive tag 0 was made at:"],
    "send_across_a_barrier": ["Rank 1 waits for the other members to join a collective"],
    "tags_out_of_order": ["Near miss: rank 0 sent tag 0; rank 1 waits for tag 1."],
    "send_to_self": ["0 -> 0"],
    "persistent_sends": ["0 -> 1 -> 0"],
    "detach_first": ["0 -> 1 -> 0"],
}


def run(mpi, *scenarios, ranks=2, env=None):
    return check(mpi, build(mpi, SOURCE), ranks=ranks, args=scenarios,
                 env=NO_FALLBACK | (env or {}))


def only_report(mpi, scenario, name, **options):
    result, reports = run(mpi, scenario, **options)
    assert [report.check for report in reports] == [name], str(result)
    assert result.returncode != 0
    return reports[0]


@pytest.fixture(scope="module")
def buffered_job(mpi):
    return run(mpi, *BUFFERED, "tests_first")


@pytest.mark.parametrize("scenario", BUFFERED)
def test_a_send_that_needs_buffering_gives_one_warning(buffered_job, scenario):
    result, reports = buffered_job
    found = [report for report in reports if report.within(scenario)]
    assert [(report.check, report.severity) for report in found] == [
        (POTENTIAL, "warning")], str(result)
    assert [text for text in BUFFERED[scenario] if text not in found[0].text] == [], found[0].text


def test_the_run_goes_on_after_potential_deadlocks(buffered_job):
    result, reports = buffered_job
    assert (result.stdout, result.returncode) == ("finished\n", 0), str(result)
    assert len(reports) == len(BUFFERED)


def test_sends_are_not_held_if_the_check_is_off(mpi):
    assert_clean(run(mpi, *BUFFERED, env={"VT_CHECK": f"{POTENTIAL} off"})[0])


@pytest.mark.parametrize("scenario, ranks, functions, texts", [
    ("long_sends", 2, ["MPI_Send"] * 2, ["Rank 1 waits for rank 0 to receive tag 0"]),
    ("long_waits", 2, ["MPI_Wait", "MPI_Isend"] * 2, ["0 -> 1 -> 0"]),
    ("wrong_communicator", 2, ["MPI_Ssend", "MPI_Probe", "MPI_Ssend"],
     ["Near miss: rank 0 sent tag 4; rank 1 waits on another communicator."]),
    ("ring_beside_a_worker", 4, ["MPI_Recv"] * 3, ["0 -> 1 -> 2 -> 0"]),
    ("all_wait_for_any", 3, ["MPI_Waitany", "MPI_Irecv", "MPI_Irecv"] * 3,
     ["Rank 2 waits for any rank to send tag 0", "Its request for rank 0 to send any tag"]),
    ("group_with_two_tags", 2, ["MPI_Comm_create_group"] * 2,
     ["Rank 0 waits for rank 1 to join in making the communicator"]),
    ("group_in_two_orders", 2, ["MPI_Comm_create_group"] * 2, ["0 -> 1 -> 0"]),
    ("member_stays_away_from_group", 3, ["MPI_Comm_create_group", "MPI_Recv"], ["0 -> 2 -> 0"]),
    ("leader_stays_away", 3, ["MPI_Intercomm_create"] * 2 + ["MPI_Recv"], ["0 -> 2 -> 1 -> 0"]),
    ("hints_of_one_rank", 2, ["MPI_Win_set_info", "MPI_Recv"], ["0 -> 1 -> 0"]),
    ("all_wait_for_any", 10, ["MPI_Waitany"], ["[0-9] Waiting at:"]),
])
def test_a_deadlock_is_proved(mpi, scenario, ranks, functions, texts):
    report = only_report(mpi, scenario, HARD, ranks=ranks)
    assert [call.function for call in report.calls] == functions
    assert [text for text in [PROVED, *texts] if text not in report.text] == [], report.text


def test_a_wait_for_a_persistent_collective_that_another_rank_has_freed(mpi):
    report = only_report(mpi, "freed_without_a_start", HARD)
    assert PROVED in report.text
    assert [call.function.replace("MPIX", "MPI") for call in report.calls] == [
        "MPI_Finalize", "MPI_Wait", "MPI_Allreduce_init"]


def test_a_near_miss_is_shown_with_its_line(mpi):
    report = only_report(mpi, "wrong_tag", HARD)
    assert "Near miss: rank 0 sent tag 2; rank 1 waits for tag 1." in report.text
    assert report.calls[0].function == "MPI_Finalize"
    assert [(call.ranks, call.line) for call in report.calls[1:]] == [
        ([1], line_of(SOURCE, "waits for tag 1")), ([0], line_of(SOURCE, "sends tag 2"))]


def test_only_the_request_without_a_message_is_blamed(mpi):
    report = only_report(mpi, "one_message_short", HARD)
    assert [call.function for call in report.calls] == ["MPI_Barrier", "MPI_Waitall", "MPI_Irecv"]
    assert report.calls[2].line == line_of(SOURCE, "gets nothing")


def test_threads_that_all_wait_are_proved_to_be_stuck(mpi):
    report = only_report(mpi, "all_threads_wait", HARD, env={"THREADS": 1})
    assert PROVED in report.text and len(report.calls) == 4


def test_threads_in_a_join_or_an_untimed_wait_cannot_end_a_deadlock(mpi):
    assert PROVED in only_report(mpi, "no_thread_can_act", HARD, env={"THREADS": 1}).text


def test_an_unproven_wait_earns_a_warning_that_names_the_thread(mpi):
    env = {"THREADS": 1, "VT_DEADLOCK_WARNING": "0.2s"}
    with mpi.start(build(mpi, SOURCE), args=["late_sender"], preload=CHECKER, env=env) as job:
        job.wait_for_output("That thread runs:", 2)
        Path("go").touch()
        result = job.wait()
    assert (result.stdout, result.returncode) == ("finished\n", 0), str(result)
    assert "DEADLOCK-TIMEOUT 0s (= unlimited)" in result.stderr
    (report,) = parse(result.stderr)
    assert (report.check, report.severity) == (NO_PROGRESS, "warning")
    assert re.findall(r"rank (\d), thread \d+ \(\S+\) might still act", report.text) == ["0", "1"]
    assert [call.frames[0].function for call in report.calls[2:]] == ["send_late"] * 2


def test_a_thread_that_might_send_leaves_it_to_the_timeout(mpi):
    report = only_report(mpi, "a_thread_might_send", HARD,
                         env={"THREADS": 1, "VT_DEADLOCK_TIMEOUT": "0.4s"})
    assert "for 0.4 s (DEADLOCK-TIMEOUT)" in report.text


@pytest.mark.parametrize("way", ["early", "meanwhile", "alarm", "timer"])
def test_a_thread_that_is_easy_to_overlook_is_no_deadlock(mpi, way):
    assert_clean(check(mpi, build(mpi, "p2p/hidden_senders.c"), args=[way])[0])


def test_a_polling_loop_gives_a_warning_with_both_calls(mpi):
    report = only_report(mpi, "polling", NO_PROGRESS,
                         env={"VT_DEADLOCK_WARNING": "0.3s", "VT_CHECK_MAX_REPORTS": 1})
    assert report.severity == "warning"
    assert "Rank 0 polls for rank 1 to send tag 0" in report.text
    assert [call.function for call in report.calls] == ["MPI_Test", "MPI_Irecv", "MPI_Recv"]


def test_a_hang_inside_a_constructor_gives_a_warning(mpi):
    result, reports = run(mpi, "constructors_differ",
                          env={"VT_DEADLOCK_WARNING": "0.3s", "VT_CHECK_MAX_REPORTS": 1})
    assert {report.check for report in reports} == {NO_PROGRESS}, str(result)
    assert all(report.calls[0].function.startswith("MPI_Comm_") for report in reports)


@pytest.mark.parametrize("scenario, function", [("disconnects_cross", "MPI_Comm_disconnect"),
                                                ("nobody_accepts", "MPI_Comm_connect")])
def test_a_hang_in_connecting_or_disconnecting_gives_a_warning(mpi, scenario, function):
    if mpi.name != "openmpi":
        pytest.skip("only Open MPI waits in these calls")
    _, reports = run(mpi, scenario, env={"VT_DEADLOCK_WARNING": "0.3s", "VT_CHECK_MAX_REPORTS": 1})
    assert {(report.check, report.calls[0].function) for report in reports} == {
        (NO_PROGRESS, function)}


def test_the_rank_that_keeps_a_cycle_from_being_proved_gives_a_warning(mpi):
    report = only_report(mpi, "cycle_with_an_unknown_way_out", NO_PROGRESS,
                         env={"VT_DEADLOCK_WARNING": "0.1s", "VT_CHECK_MAX_REPORTS": 1})
    assert [call.function for call in report.calls] == ["MPI_Waitany"]


def test_sleeping_between_polls_is_no_progress(mpi):
    report = only_report(mpi, "polling_with_naps", NO_PROGRESS,
                         env={"VT_DEADLOCK_WARNING": "0.3s", "VT_CHECK_MAX_REPORTS": 1})
    assert "Rank 1 polls for rank 0 to send tag 0" in report.text


def test_computing_between_polls_is_progress(mpi):
    assert_clean(run(mpi, "work_between_polls", env={"VT_DEADLOCK_WARNING": "0.7s"})[0])


def test_a_long_wait_for_a_working_rank_is_only_a_warning(mpi):
    report = only_report(mpi, "absent_rank", NO_PROGRESS, env={
        "VT_DEADLOCK_TIMEOUT": "0.1s", "VT_DEADLOCK_WARNING": "0.1s", "VT_CHECK_MAX_REPORTS": 1})
    assert "rank 0 is working" in report.text
