"""The program finds its process as it would without VeriTrace."""

import pytest

from checker.reports import parse
from harness.mpi import SYSTEM_PYTHON
from harness.paths import SANITIZER

WAYS = [["record"], ["record", "--sample", "--logfile-format=ASCII"], ["check"],
        ["check", "--strict", "--check-tracing"]]


@pytest.fixture(scope="module")
def program(mpi):
    return mpi.compile("programs/process_state.c", flags=["-O0", "-lm"])


def test_the_program_finds_no_difference(mpi, veritrace, program):
    plain = mpi.run(program, ranks=1).stdout
    assert "handled 6" in plain and plain.count("missing.so: cannot open") == 2
    assert "weak: 0 0" in plain and "start_pes: 0 1" in plain
    for way in WAYS:
        assert mpi.run([veritrace.path, *way, program], ranks=1).stdout == plain, way


@pytest.mark.skipif("libtsan" in (SANITIZER or ""),
                    reason="TSan ends any program that joins its main thread")
def test_large_thread_local_data_sigwait_and_an_ended_main_thread(mpi, veritrace):
    program = mpi.compile("programs/other_threads.c", flags=["-pthread"])
    for way in (["check"], ["record"]):
        result = mpi.run([veritrace.path, *way, program], ranks=1)
        assert result.stdout == "took 7\n" and "WARNING:" not in result.stderr, way
    rows = veritrace.csv("functions", "--group", "site", result.trace)
    assert [row["location"].split("/")[-1] for row in rows
            if row["function"] == "MPI_Barrier"] == ["other_threads.c:37"]


def test_the_libraries_that_we_use_take_no_name_from_the_program(mpi, veritrace):
    plugin = mpi.compile("programs/own_names.c", shared=True)
    program = mpi.compile("programs/own_names.c", flags=["-DPROGRAM", "-rdynamic"])
    for way in (["check"], ["record", "--compression=zlib"], ["record"]):
        assert mpi.run([veritrace.path, *way, program, plugin], ranks=1).stdout == "21\n", way
    veritrace("verify", "own_names.stf")


def test_a_restored_default_is_noticed_again(mpi, veritrace, program):
    traced = mpi.run([program, "die"], ranks=1, preload="VT", check=False)
    assert "SIGTERM" in veritrace("summary", traced.trace).stdout
    checked = mpi.run([veritrace.path, "check", program, "die"], ranks=1, check=False)
    assert "SIGTERM" in parse(checked.stderr)[-1].text


def test_our_messages_to_a_closed_pipe_end_nothing(mpi, veritrace):
    script = ("import os, signal, sys; r, w = os.pipe(); os.dup2(w, 2); os.close(r); "
              "signal.signal(signal.SIGPIPE, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])")
    result = mpi.run([SYSTEM_PYTHON, "-c", script, mpi.compile("programs/whole_job.c")], ranks=1,
                     preload="VT")
    veritrace("verify", result.trace)
