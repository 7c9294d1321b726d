"""Causes that are easily taken for others."""

from pathlib import Path

import pytest

from diverge.runs import first, record, solver, told
from status.stalls import under_one_mpi

ROUTINES = ["before_wait", "before_wildcard", "polled", "probed", "reposted", "split_read", "work",
            "filled"]


def test_each_cause_is_named(mpi, veritrace):
    program = mpi.compile("programs/causes.c", flags=["-pthread"])
    traces = record(mpi, program)[1], record(mpi, program, "other")[1]

    def only(routine):
        return *traces, *(f"--ignore={other}" for other in ROUTINES if other != routine)

    for routine in "before_wait", "before_wildcard":
        assert first(veritrace, *only(routine), columns="rank cause") == (1, "control_flow")
    for routine in "polled", "work":
        assert "The runs are equal" in told(veritrace, *only(routine), status=0)
    assert first(veritrace, *only("probed"), "--ignore=MPI_Isend",
                 columns="rank function cause") == (1, "MPI_Irecv", "wildcard")
    assert first(veritrace, *only("reposted"), "--ignore=MPI_Isend",
                 columns="rank function cause") == (1, "MPI_Waitany", "completion")
    assert first(veritrace, *only("split_read"), columns="rank function cause") == (
        1, "MPI_File_read_all_begin", "file")
    assert first(veritrace, "--nan", traces[1], columns="rank call cause element") == (
        1, 31, "nan", 2)
    assert "No new NaN" in told(veritrace, "--nan", traces[0], status=0)


@under_one_mpi(0)
def test_a_baseline_passes_over_calls_that_only_one_good_run_makes(mpi, veritrace):
    good, logging = solver(mpi), solver(mpi, "log:1:4")
    assert "The runs are equal" in told(veritrace, good, logging, "--baseline", logging, status=0)
    assert "the baseline" in told(veritrace, good, logging, "--baseline", solver(mpi, ranks=2),
                                  status=1)


@under_one_mpi(1)
def test_an_edit_that_moves_a_few_calls_is_no_difference(mpi, veritrace):
    sends = "MPI_Bcast(&one, 1, MPI_INT, 0, MPI_COMM_WORLD);\n"
    traces = []
    for index, edit in enumerate(["", "one += argc; one -= argc;\n"]):
        source = Path(f"build{index}/edited.c").resolve()
        source.parent.mkdir()
        source.write_text("#include <mpi.h>\nint main(int argc, char **argv) {\nint one = 1;\n"
                          f"MPI_Init(&argc, &argv);\n{sends * 8}{edit}{sends}"
                          "return MPI_Finalize(); }\n")
        traces.append(record(mpi, mpi.compile(source, flags=["-O0"], name=f"edited{index}"),
                             ranks=1)[1])
    assert "The runs are equal, in 9 payloads." in told(veritrace, *traces, status=0)


@under_one_mpi(0)
def test_an_edit_that_moves_each_call_to_the_line_of_the_next(mpi, veritrace):
    calls = "".join(f"world.Bcast(bytearray({size}))\n" for size in range(1, 7))
    traces = []
    for edit in "", "\n":
        Path("edited.py").write_text(f"from mpi4py.MPI import COMM_WORLD as world\n{edit}{calls}")
        traces.append(record(mpi, [mpi.python, "edited.py"], ranks=1,
                             env={"VT_PYTHON_LINES": "on"})[1])
    assert "The runs are equal, in 6 payloads." in told(veritrace, *traces, status=0)


@under_one_mpi(0)
def test_calls_that_the_compiler_has_merged_or_made_jumps(mpi, veritrace):
    plain, optimised = (mpi.compile("programs/jumps.c", flags=[level]) for level in ("-O0", "-O2"))
    good = record(mpi, plain)[1]
    assert "The runs are equal, in 128 payloads." in told(
        veritrace, good, record(mpi, optimised)[1], status=0)
    assert first(veritrace, good, record(mpi, optimised, "other")[1],
                 columns="rank function call cause") == (1, "MPI_Allreduce", 1, "computation")


def test_threads_may_share_their_work_in_any_way(mpi, veritrace):
    program = mpi.compile("programs/workers.c", flags=["-pthread"])
    one, three, bad = (record(mpi, program, *args, ranks=1, check="abort" not in args)[1]
                       for args in ([1], [3], [2, "other", "abort"]))
    for pair in (one, three), (three, one):
        assert "The runs are equal, in 120 payloads." in told(veritrace, *pair, status=0)
    assert first(veritrace, one, bad, columns="function call cause") == (
        "MPI_Sendrecv", 41, "computation")


def test_a_partitioned_send_comes_before_its_receive(mpi, veritrace):
    if mpi.name != "mpich":
        pytest.skip("needs partitioned communication")
    program = mpi.compile("programs/partitioned.c")
    assert first(veritrace, record(mpi, program)[1], record(mpi, program, "other")[1],
                 columns="rank function cause") == (1, "MPI_Start", "computation")
