"""`veritrace diverge A B` on real jobs."""

import re
from pathlib import Path

import pytest

from diverge.runs import first, record, rows, solver, told
from harness import Mpi
from harness.mpi import find_mpis
from status.stalls import under_one_mpi


def test_a_flipped_bit_is_placed_at_the_first_message(mpi, veritrace):
    traces = solver(mpi), solver(mpi, "high_bit:2:7")
    found = rows(veritrace, *traces)
    assert [(row["rank"], row["function"], row["cause"], row["step"]) for row in found] == [
        (2, "MPI_Send", "computation", 7), (3, "MPI_Irecv", "received", 7),
        (0, "MPI_Irecv", "received", 8), (1, "MPI_Irecv", "received", 9)]
    assert (found[0]["call"], found[0]["agreed_function"]) == (8, "MPI_Allreduce")
    text = told(veritrace, *traces)
    assert text.startswith("The runs first differ on rank 2, in step 7.")
    assert "exchange" in text and "more than rounding" in text and "4 of 4 ranks" in text


@under_one_mpi(0)
def test_the_last_bit_counts_and_is_called_small(mpi, veritrace):
    traces = solver(mpi), solver(mpi, "last_bit:0:19")
    assert first(veritrace, *traces) == (0, "MPI_Send", 20, "computation", 19)
    assert re.search("as small as rounding|too small to show", told(veritrace, *traces))


def test_another_build_is_equal(mpi, veritrace):
    other = solver(mpi, flags=("-O0",))
    assert "The runs are equal, in 320 payloads." in told(veritrace, solver(mpi), other, status=0)
    assert first(veritrace, other, solver(mpi, "high_bit:2:7")) == (
        2, "MPI_Send", 8, "computation", 7)


@under_one_mpi(0)
def test_another_mpi_compares(mpi, veritrace, tmp_path):
    others = [name for name in find_mpis() if name != mpi.name]
    if not others:
        pytest.skip("needs two MPIs")
    other = solver(Mpi(others[0], tmp_path), "high_bit:2:7")
    assert first(veritrace, solver(mpi), other, "--ignore", "integrate") == (
        2, "MPI_Send", 8, "computation", 7)


@under_one_mpi(0)
def test_a_call_with_large_counts_is_the_same_call(mpi, veritrace, tmp_path):
    if {"openmpi", "mpich"} - set(find_mpis()):
        pytest.skip("needs both MPIs, as mpi4py uses large counts under MPICH only")
    script = Path(__file__).parent / "programs/waves.py"
    other = Mpi("mpich" if mpi.name == "openmpi" else "openmpi", tmp_path)
    traces = [record(each, [each.python, script])[1] for each in (mpi, other)]
    assert "The runs are equal, in 48 payloads." in told(veritrace, *traces, status=0)
    assert "Nothing was compared" in told(veritrace, *traces, "--ignore=MPI_Allreduce", status=1)


@under_one_mpi(0)
def test_a_wildcard(mpi, veritrace):
    traces = solver(mpi, "wildcard"), solver(mpi, "wildcard", "reverse:0:5")
    assert first(veritrace, *traces) == (0, "MPI_Recv", 16, "wildcard", 5)
    assert re.search(r"its peer was rank 1 .* and rank 3 ", told(veritrace, *traces))


@under_one_mpi(1)
def test_a_harmless_wildcard_hides_nothing(mpi, veritrace):
    good, early, late, bad = (solver(mpi, "wildcard", "drop_sum", *words) for words in (
        [], ["reverse:0:2"], ["reverse:0:5"], ["reverse:0:2", "high_bit:0:7"]))
    assert first(veritrace, good, bad) == (0, "MPI_Send", 8, "computation", 7)
    assert "wildcards had gone another way before" in told(veritrace, good, bad)
    assert first(veritrace, good, late) == (0, "MPI_Recv", 16, "wildcard", 5)
    assert "The runs are equal" in told(veritrace, good, late, "--baseline", early, status=0)


@under_one_mpi(1)
def test_a_completion_counts_only_if_it_has_an_effect(mpi, veritrace):
    traces = solver(mpi, "waitany"), solver(mpi, "waitany", "reverse:0:5")
    assert first(veritrace, *traces) == (0, "MPI_Waitany", 16, "completion", 5)
    traces = solver(mpi, "waitany", "drop_sum"), solver(mpi, "waitany", "drop_sum", "reverse")
    assert "completed in another order" in told(veritrace, *traces, status=0)


def test_algorithms_of_a_reduction(mpi, veritrace):
    if mpi.name != "openmpi":
        pytest.skip("chooses among Open MPI's algorithms")
    traces = [record(mpi, mpi.compile("programs/solver.c"), ranks=4,
                     env={"OMPI_MCA_coll_tuned_use_dynamic_rules": 1,
                          "OMPI_MCA_coll_tuned_allreduce_algorithm": algorithm})[1]
              for algorithm in (1, 3)]
    assert first(veritrace, *traces)[1:] == ("MPI_Allreduce", 1, "reduction", 0)
    assert "as small as rounding" in told(veritrace, *traces)


@under_one_mpi(1)
def test_control_flow_in_either_run(mpi, veritrace):
    traces = solver(mpi), solver(mpi, "log:1:4")
    for pair in traces, traces[::-1]:
        assert first(veritrace, *pair, columns="rank cause step") == (1, "control_flow", 4)
        assert "MPI_Sendrecv" in told(veritrace, *pair)
    told(veritrace, *traces, "--ignore", "log_locally", status=0)


@under_one_mpi(0)
def test_timings_are_passed_over(mpi, veritrace):
    good, again, bad = (solver(mpi, "timings", word) for word in ("", "again", "high_bit:2:7"))
    assert first(veritrace, good, bad, columns="function call") == ("MPI_Reduce", 1)
    for options in ["--ignore", "report_*"], ["--baseline", again]:
        assert first(veritrace, good, bad, *options) == (2, "MPI_Send", 8, "computation", 7)
        assert "The runs are equal" in told(veritrace, good, again, *options, status=0)
    assert "'nowhere' matches nothing" in told(veritrace, good, bad, "--ignore", "nowhere")


@under_one_mpi(1)
def test_other_numbers_of_ranks(mpi, veritrace):
    text = told(veritrace, solver(mpi), solver(mpi, ranks=2), status=0)
    assert "equal but for rounding, in 20 results" in text and "4 and 2 ranks" in text
    assert first(veritrace, solver(mpi), solver(mpi, "wrong_sum:1:3", ranks=2)) == (
        0, "MPI_Allreduce", 4, "result", 3)


@under_one_mpi(0)
def test_traces_that_cannot_be_compared_whole(mpi, veritrace):
    assert "is cut short" in told(veritrace, solver(mpi), solver(mpi, "crash:1:9"), status=0)
    ring = mpi.compile("mpi-examples/halo.c", flags=["-lm"])
    assert "different programs" in told(veritrace, solver(mpi), record(mpi, ring)[1], status=1)
    plain = mpi.run(mpi.compile("programs/solver.c"), preload="VT",
                    env={"VT_LOGFILE_NAME": "plain.stf"})
    assert "FINGERPRINT" not in veritrace("events", "plain.stf").stdout.upper(), plain
    assert "plain.stf has no fingerprints" in told(veritrace, solver(mpi), "plain.stf", status=1)
    assert "expected two traces" in told(veritrace, solver(mpi), status=2)
