"""The trace names the signal that ended a rank, and handlers work as they do without us."""

import re

import pytest


@pytest.fixture
def fail(mpi):
    program = mpi.compile("programs/fail.c")

    def run(how, preload="VT", **env):
        return mpi.run(["sh", "-c", 'ulimit -c 0; ulimit -s 8192; exec "$@"', "sh", program, how],
                       preload=preload, env=env, check=False, dies_in_finalize=how != "survive")
    return run


def signal_of_rank_0(veritrace, result):
    assert result.returncode != 0
    assert [row["count"] for row in veritrace.csv("messages", result.trace)] == [1]
    found = re.search(r"rank 0 got signal \d+ \((\w+)\)", veritrace("summary", result.trace).stdout)
    return found and found[1]


@pytest.mark.parametrize("how, name", [("abort", "SIGABRT"), ("overflow", "SIGSEGV"),
                                       ("restored", "SIGINT")])
def test_the_trace_names_the_signal(fail, veritrace, how, name):
    assert signal_of_rank_0(veritrace, fail(how)) == name


def test_mpi_still_reports_a_crash(mpi, fail, veritrace):
    result = fail("segv")
    assert signal_of_rank_0(veritrace, result) == "SIGSEGV"
    if mpi.name == "openmpi":
        assert "Signal code: Address not mapped (1)" in result.stderr


def test_the_checker_names_the_signal_in_its_trace(fail, veritrace):
    result = fail("segv", preload="VTmc", VT_CHECK_TRACING="on")
    assert "Fatal signal 11 (SIGSEGV) at address 0x0." in result.stderr
    assert signal_of_rank_0(veritrace, result) == "SIGSEGV"


def test_handle_signals_chooses(fail, veritrace):
    assert signal_of_rank_0(veritrace, fail("abort", VT_HANDLE_SIGNALS="11")) is None


def test_without_altstack_an_overflow_goes_unnamed(fail, veritrace):
    assert signal_of_rank_0(veritrace, fail("overflow", VT_ALTSTACK="off")) is None


def test_the_programs_own_handlers_keep_it_alive(fail, veritrace):
    result = fail("survive")
    assert (result.returncode, result.stdout) == (0, "handled 2\n")
    assert "signal" not in veritrace("summary", result.trace).stdout
