"""Legal programs that other tracers broke on."""

import signal
from collections import Counter
from pathlib import Path

import pytest

from harness import job, library
from harness.paths import SANITIZED, SANITIZER, environment, source_file

PLAIN = ["MPI_Init", "MPI_Comm_rank", "MPI_Barrier", "MPI_Finalize"]


@pytest.fixture
def guest(mpi):
    return lambda what, **options: mpi.run(mpi.compile("programs/guest.c"), args=[what],
                                           **{"preload": "VT"} | options)


def calls_of(veritrace, trace):
    veritrace("verify", trace)
    return {row["function"]: row["calls"] for row in veritrace.csv("functions", trace)
            if row["class"] == "MPI"}


def traffic(veritrace, trace):
    veritrace("verify", trace)
    return [(row["sender"], row["receiver"], row["count"], row["bytes"])
            for row in veritrace.csv("messages", trace)]


def test_threads(mpi, veritrace):
    result = mpi.run(mpi.compile("programs/threads.c", flags=["-pthread"]), preload="VT")
    events = veritrace.csv("events", result.trace)
    for kind in ("send", "recv"):
        ends = Counter((row["rank"], row["thread"], row["tag"], row["bytes"], row["status"])
                       for row in events if row["kind"] == kind)
        assert sorted((rank, tag, size, status, count)
                      for (rank, _, tag, size, status), count in ends.items()) == [
            (rank, tag, 4 * tag + 4, "", 400) for rank in (0, 1) for tag in range(4)]
        assert len({end[:2] for end in ends}) == 8
    veritrace("verify", result.trace)


def test_sessions(mpi, veritrace):
    result = mpi.run(mpi.compile("programs/sessions.c"), preload="VT")
    if "no sessions" in result.stdout:
        pytest.skip("this MPI has no sessions")
    assert traffic(veritrace, result.trace) == [(0, 1, 1, 12), (1, 0, 1, 12)]
    assert calls_of(veritrace, result.trace)["MPI_Session_finalize"] == 2


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_session_after_the_last_one(mpi, veritrace, is_killed):
    program = mpi.compile("programs/second_session.c")
    shim = mpi.compile("programs/lasting_sessions.c", shared=True)
    if b"no sessions" in Path(program).read_bytes():
        pytest.skip("this MPI has no sessions")
    with mpi.start(program, ranks=1, preload=["VT", shim]) as running:
        running.wait_for_output("again")
        if is_killed:
            running.wait_until(lambda: "work_again" in veritrace(
                "status", "second_session.stf", check=False).stdout, "an answer")
            running.signal_ranks(signal.SIGKILL)
        else:
            Path("end").touch()
        running.wait(check=not is_killed)
    assert ("Ended: normally" in veritrace("summary", "second_session.stf").stdout) != is_killed
    assert calls_of(veritrace, "second_session.stf")["MPI_Session_init"] == 2


def test_two_programs_and_an_intercommunicator(mpi, veritrace):
    second = [":", "-n", 2, *SANITIZED, veritrace.path, "record",
              mpi.compile("programs/coupled.c", name="ice")]
    first = mpi.compile("programs/coupled.c", name="sea")
    result = mpi.run([first, *second], ranks=1, preload="VT")
    assert result.trace.name == "sea.stf"
    assert traffic(veritrace, result.trace) == [(1, 0, 1, 4), (2, 0, 1, 8)]


def test_ten_million_failed_polls(guest, veritrace):
    result = guest("poll", ranks=1, launcher_env={"OMPI_MCA_mpi_yield_when_idle": 0},
                   timeout=300)
    assert calls_of(veritrace, result.trace)["MPI_Iprobe"] == 10_000_000
    assert sum(file.stat().st_size for file in result.folder.glob("*.stf*")) < 20_000


def test_forked_children_leave_the_trace_alone(guest, veritrace):
    result = guest("fork", launcher_env={"OMPI_MCA_mpi_warn_on_fork": 0})
    assert calls_of(veritrace, result.trace) == dict.fromkeys(PLAIN, 2)


def test_callbacks_and_error_handlers(guest, veritrace):
    result = guest("callbacks")
    assert result.stdout.count("the error came back") == 2
    events = [row for row in veritrace.csv("events", result.trace) if row["rank"] == 0]
    assert [(row["function"], row["depth"]) for row in events if row["kind"] == "call"][-4:] == [
        ("MPI_Comm_call_errhandler", 0), ("MPI_Barrier", 0), ("MPI_Finalize", 0),
        ("MPI_Barrier", 1)]
    assert traffic(veritrace, result.trace) == []


def test_shared_empty_and_absolute_buffers(guest, veritrace):
    result = guest("buffers")
    assert result.stdout == "received 8\n"
    assert traffic(veritrace, result.trace) == [(0, 1, 4, 12)]


def test_a_lock_after_a_fence_with_no_traffic(guest, veritrace):
    trace = guest("lock").trace
    assert calls_of(veritrace, trace)["MPI_Win_lock"] == 2
    assert [(row["origin"], row["target"], row["bytes"])
            for row in veritrace.csv("rma", trace)] == [(0, 1, 4), (1, 0, 4)]


def test_errno_survives_flushes(guest, veritrace):
    assert calls_of(veritrace, guest("errno").trace)["MPI_Comm_rank"] == 400_002


@pytest.mark.parametrize("order", [1, -1], ids=["after", "before"])
def test_another_tool(mpi, guest, veritrace, order):
    other = mpi.compile("programs/other_tool.c", shared=True)
    result = guest("nothing", preload=["VT", other][::order])
    assert result.stdout.count("the other tool saw a barrier") == 2
    assert calls_of(veritrace, result.trace) == dict.fromkeys(PLAIN, 2)
    assert "WARNING" not in result.stderr


@pytest.mark.skipif(bool(SANITIZER), reason="this is about a VeriTrace built without one")
def test_address_sanitizer(mpi, veritrace):
    program = mpi.compile("programs/sanitized.c", flags=["-fsanitize=address"])
    options = {"ranks": 1, "env": {"ASAN_OPTIONS": "detect_leaks=0"}}
    mpi.run([veritrace.path, "check", program], **options)
    assert calls_of(veritrace, mpi.run(program, preload="VT", **options).trace)["MPI_Barrier"] == 1
    wrong = mpi.run(program, args=["overflow"], preload="VT", check=False, **options)
    assert "AddressSanitizer: heap-buffer-overflow" in wrong.stderr


@pytest.mark.skipif(bool(SANITIZER), reason="this is about a VeriTrace built without one")
def test_address_sanitizer_hides_no_overrun_from_the_checker(mpi, veritrace):
    program = mpi.compile("programs/send_past_a_block.c", flags=["-fsanitize=address"])
    result = mpi.run([veritrace.path, "check", program], ranks=1, check=False)
    assert "1 byte past the end of a heap block of 1000 bytes" in result.stderr


def test_preloaded_into_the_launcher_too(mpi, guest, veritrace):
    result = guest("nothing", launcher_env={"LD_PRELOAD": library("VT")})
    assert calls_of(veritrace, result.trace) == dict.fromkeys(PLAIN, 2)


@pytest.mark.parametrize("name", ["VT", "VTmc"])
def test_processes_without_mpi_notice_nothing(tmp_path, name):
    job.run(["cc", source_file("programs/maybe_mpi.c"), "-o", "maybe"], env=environment())
    result = job.run(["sh", "-c", "./maybe | cat"], env=environment({"LD_PRELOAD": library(name)}))
    assert (result.stdout, result.stderr) == ("running 0\n", "")
    assert [file.name for file in tmp_path.iterdir()] == ["maybe"]


def test_record_says_that_there_is_no_trace(veritrace):
    assert "no trace" in veritrace("record", "true").stderr
