"""The harness itself: other tests are only as good as its verdicts."""

import signal
import sys
from pathlib import Path

import pytest

from harness import ROOT
from harness.job import run

CRASH, HANG = "os.kill(os.getpid(), 9)", "time.sleep(600)"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes() != b""
    except OSError:
        return False


def test_more_ranks_than_cores(mpi):
    result = mpi.run(mpi.compile("programs/idle.c"), ranks=4)
    assert result.stdout.count("sum 6") == 4
    assert result.stderr == ""


def test_a_rank_can_be_signalled(mpi):
    with mpi.start(mpi.compile("programs/idle.c"), args=["forever"]) as job:
        job.wait_for_output("sum 1", count=2)
        assert f"rank 1, pid {job.rank_pids()[1]}," in job.so_far().stdout
        job.signal_ranks(signal.SIGKILL, [1])
        assert job.wait().returncode != 0


def test_no_rank_outlives_its_job(mpi):
    with mpi.start(mpi.compile("programs/idle.c"), args=["forever"]) as job:
        job.wait_for_output("sum 1", count=2)
        pids = job.rank_pids().values()
    with mpi.start(["sleep", "120"], ranks=1) as clock:
        clock.wait_until(lambda: not any(map(is_running, pids)), "the ranks to die")


def test_a_hang_or_a_bad_status_fails_the_test(mpi):
    with pytest.raises(pytest.fail.Exception, match="gave up waiting"):
        mpi.run(["sleep", "60"], ranks=1, timeout=0.2)
    with pytest.raises(pytest.fail.Exception, match="the command failed"):
        mpi.run("false", ranks=1)


def test_python_uses_the_same_mpi(mpi):
    result = mpi.run([mpi.python, ROOT / "mpi-examples/pi.py"])
    assert result.stdout == "pi is about 3.14159265\n"


def failing_launcher(end):
    words = "mpiexec detected that one or more processes exited\n  Exit code:    7\n"
    return [sys.executable, "-c", f"import os, time; os.write(2, {words.encode()!r}); {end}"]


@pytest.mark.parametrize("end", [CRASH, HANG])
def test_a_launcher_may_fail_after_its_last_words_where_a_test_says_so(monkeypatch, end):
    monkeypatch.setattr("harness.job.LAUNCHER_PATIENCE_SECONDS", 0.05)
    assert run(failing_launcher(end), env={}, check=False, dies_in_finalize=True).returncode == 7


def test_elsewhere_its_crash_or_hang_shows(monkeypatch):
    monkeypatch.setattr("harness.job.LAUNCHER_PATIENCE_SECONDS", 0.05)
    assert run(failing_launcher(CRASH), env={}, check=False).returncode == -signal.SIGKILL
    with pytest.raises(pytest.fail.Exception, match="gave up waiting"):
        run(failing_launcher(HANG), env={}, check=False, timeout=0.5)
