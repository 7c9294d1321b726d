"""GLOBAL:DEADLOCK:POTENTIAL does not depend on timing. test_deadlocks.py has the plain cases."""

import json
import re

import pytest

from checker.reports import CHECKER, GO_ON, assert_clean, check, tallies
from checker.scenarios import build, scenarios_in
from scale.hosts import simulated_hosts

SOURCE = "p2p/potential.c"
ENDING = "p2p/send_first_and_end.c"
POTENTIAL = "GLOBAL:DEADLOCK:POTENTIAL"
TRANSFERS = 5  # as in random_order.c

BUFFERED = {
    "late": "Rank 1 waits for rank 0 to receive tag 0",
    "late_in_a_stream": "Near miss: rank 0 sent tag 0; rank 1 waits for tag 1.",
    "ring": "0 -> 1 -> 2 -> 0",
    "received_much_later": "Rank 0 waits for rank 1 to receive tag 1",
    "probe_out_of_order": "Rank 1 waits for rank 0 to send tag 1",
    "any_source_with_one_sender": "Rank 1 waits for any rank to send tag 71",
    "any_source_among_many_tags": "Rank 1 waits for any rank to send tag 73",
    "two_wildcards": "Rank 2 waits for any rank to send tag 41",
    "any_of_one_request": "Its request for rank 1 to receive tag 0 was made at:",
    "behind_a_test": "Rank 0 waits for rank 1 to receive tag 21",
    "matched_but_not_received": "Rank 0 waits for rank 1 to receive tag 30",
    "across_create_group": "Rank 0 waits for rank 1 to receive tag 31",
    "across_intercomm_create": "Rank 0 waits for rank 1 to receive tag 32",
    "before_a_persistent_start": "Rank 0 waits for rank 1 to receive tag 34",
    "before_the_post": "Rank 1 waits for rank 0 to call MPI_Win_post",
    "before_the_completion": "Rank 1 waits for rank 0 to call MPI_Win_complete",
    "across_a_fence": "Rank 0 waits for rank 1 to receive tag 59",
    "send_first_in_a_thread": "Rank 1 waits for rank 0 to receive tag 80",
}
PARTITIONED = {
    "before_the_last_partition": "for rank 0 to mark all partitions of tag 55 as ready",
    "before_the_partitioned_receive": "for rank 1 to start the partitioned receive of tag 57",
}


def run(mpi, legal):
    scenarios = [name for name in scenarios_in(mpi, SOURCE) if name.startswith("legal_") == legal]
    return check(mpi, build(mpi, SOURCE), ranks=4 if legal else 3, args=scenarios,
                 env=GO_ON | {"THREADS": 1})


def test_each_send_that_needs_buffering_gives_one_warning(mpi):
    result, reports = run(mpi, legal=False)
    assert (result.stdout, result.returncode) == ("finished\n", 0), str(result)
    expected = BUFFERED | (PARTITIONED if "legal_partitions" in scenarios_in(mpi, SOURCE) else {})
    assert [report.check for report in reports] == [POTENTIAL] * len(expected), str(result)
    assert "a cycle of waits led through a test" in result.stderr
    for function, text in expected.items():
        assert [text in report.text for report in reports if report.within(function)] == [True], (
            f"{function}\n{result}")


@pytest.mark.parametrize("how, ranks, fault", [
    ("abort", "0", None), ("crash", "1", "LOCAL:EXIT:SIGNAL"), ("crash", "01", "LOCAL:EXIT:SIGNAL"),
    ("exit", "0", "LOCAL:EXIT:BEFORE_MPI_FINALIZE"), ("error", "1", "LOCAL:MPI:CALL_FAILED")])
def test_an_early_end_does_not_hide_the_last_sends(mpi, how, ranks, fault):
    result, reports = check(mpi, build(mpi, ENDING), args=[how, ranks, "both"])
    assert {report.check for report in reports} == {POTENTIAL, fault} - {None}, str(result)
    assert tallies(result.stderr)[POTENTIAL] == (0, 1), str(result)
    assert result.returncode == 3 if how == "abort" else result.returncode != 0


def test_nor_does_a_crash_on_another_host(mpi, tmp_path):
    with simulated_hosts(2, tmp_path) as hosts:
        result, reports = check(mpi, build(mpi, ENDING), args=["crash", "1", "both"],
                                **hosts.options(mpi))
    assert {report.check for report in reports} == {POTENTIAL, "LOCAL:EXIT:SIGNAL"}, str(result)


def test_a_crash_after_a_safe_exchange_is_no_deadlock(mpi):
    result, reports = check(mpi, build(mpi, ENDING), args=["crash", "1", "one"])
    assert [report.check for report in reports] == ["LOCAL:EXIT:SIGNAL"], str(result)
    assert "cut short" not in result.stderr


def test_another_order_of_arrival_is_no_deadlock(mpi):
    result, _ = run(mpi, legal=True)
    assert_clean(result)
    assert "out of reach" not in result.stderr, "the check was cut short"


@pytest.mark.parametrize("ranks, seed", [(3, 1), (5, 2)])
def test_exactly_the_rounds_that_need_buffering_are_reported(mpi, ranks, seed):
    """The launcher would mix the lines of so many reports."""
    result = mpi.run(build(mpi, "p2p/random_order.c"), ranks=ranks, args=["rounds"],
                     preload=CHECKER, env=GO_ON | {"SEED": seed, "VT_CHECK_JSON": "found.json"})
    reports = json.loads((result.folder / "found.json").read_text())["reports"]
    expected = {int(number) for number in re.findall(r"round (\d+)", result.stdout)}
    assert 20 < len(expected) < 110
    assert {report["check"] for report in reports} == {POTENTIAL}
    assert {int(re.findall(r"to receive tag (\d+)", report["text"])[0]) // TRANSFERS
            for report in reports} == expected
