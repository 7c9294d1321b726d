"""`veritrace status` on real jobs that hang, are slow, are stopped or die."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from status.stalls import stack, stalled, verdict

HELD_UP = "The job is held up by rank 1, which is "


def rows(veritrace, *columns):
    return [tuple(row[column] for column in columns) for row in veritrace.csv("status", "stall.stf")]


def finish(job):
    Path("end").touch()
    result = job.wait(check=True)
    assert "interrupted" not in result.stdout and "WARNING" not in result.stderr
    assert [file.name for file in Path().glob(".*")] == []


def test_a_rank_that_computes(mpi, veritrace):
    with stalled(mpi, "spin") as job:
        text = verdict(veritrace, HELD_UP)
        assert re.match(HELD_UP + r"computing in spin \(stall.c:\d+\); 3 ranks have waited", text)
        assert stack(text) == ["spin", "compute", "main"]
        table = veritrace.csv("status", "stall.stf")
        assert [(row["state"], row["function"], row["waits_for"], row["role"]) for row in table] == [
            ("in_mpi", "MPI_Waitall", 1, ""), ("computing", "spin", "", "holds_up"),
            ("in_mpi", "MPI_Waitall", 1, ""), ("in_mpi", "MPI_Allreduce", "0-2", "")]
        assert all(1 < row["seconds"] < 60 and "stall.c:" in row["location"] for row in table)
        finish(job)
    text = veritrace("status", "stall.stf").stdout
    assert text.startswith("The job ended normally after ")
    assert rows(veritrace, "state") == [("ended",)] * 4
    veritrace("verify", "stall.stf")


@pytest.mark.parametrize("fault, flags, activity, routine", [
    ("poll", "-O2", "asleep", "nap"), ("pipe", "-O0", r"in a file call on pipe:\[\d+\]", "read_pipe")])
def test_a_rank_in_a_system_call(mpi, veritrace, fault, flags, activity, routine):
    with stalled(mpi, fault, ranks=2, flags=[flags]) as job:
        text = verdict(veritrace, HELD_UP)
        assert re.match(f"{HELD_UP}{activity} in {routine} ", text), text
        assert stack(text) == [routine, "compute", "main"]
        waiting = "polling with MPI_Testall" if fault == "poll" else "in MPI_Waitall"
        assert re.search(rf"^0 +in_mpi +[\d.]+ s +1 +{waiting} at stall.c", text, re.M), text
        assert "interrupted" not in job.so_far().stdout
        job.process.send_signal(signal.SIGTERM)
        job.wait()
    assert re.match(r"The job ended after .*\. It was held up by rank 1, which was outside MPI after "
                    "MPI_Allreduce", veritrace("status", "stall.stf").stdout)


def test_a_rank_that_is_stopped(mpi, veritrace):
    with stalled(mpi, "stop", rank=0, ranks=2, wait=0.2) as job:
        text = veritrace("status", "stall.stf").stdout
        assert text.startswith("The job is held up by rank 0, which is stopped in stop_here "), text
        assert stack(text) == ["stop_here", "compute", "main"]
        job.signal_ranks(signal.SIGSTOP)
        assert veritrace("status", "stall.stf").stdout.startswith("The job is stopped; ")
        assert rows(veritrace, "state", "function") == [("stopped", "main"), ("stopped", "MPI_Waitall")]
        job.signal_ranks(signal.SIGCONT)
        finish(job)


@pytest.mark.parametrize("fault, env, proved", [
    ("skip", {}, True), ("tag", {"MULTIPLE": 1}, True), ("tag", {"MULTIPLE": 1, "HELPER": 1}, False)])
def test_a_deadlock_needs_proof(mpi, veritrace, fault, env, proved):
    with stalled(mpi, fault, ranks=3, env=env):
        start = "The job is deadlocked: " if proved else "The job is held up by ranks that wait for each"
        text = verdict(veritrace, start)
        assert text.startswith(start) and re.search(r"(\d) -> \d -> \1 \(", text), text
        assert "rank 1 in MPI_Waitall at stall.c" in text and "in MPI_Allreduce at stall.c" in text
        assert proved or ("another thread might still call MPI" in text and "deadlock" not in text)


def test_a_healthy_job_is_read_up_to_one_instant(mpi, veritrace):
    with stalled(mpi, "none", ranks=2, wait=0.5, env={"VT_MEM_BLOCKSIZE": "12KB"}) as job:
        text = veritrace("status", "stall.stf").stdout
        assert re.match(r"The job is progressing: \d+ communication calls a second", text), text
        for _ in range(5):
            result = veritrace("verify", "stall.stf")
            assert "The trace is sound" in result.stdout and "still running" in result.output
            sent = veritrace.csv("events", "stall.stf")
            counts = [sum(row["kind"] == kind for row in sent) for kind in ("send", "recv")]
            assert 0 <= counts[0] - counts[1] <= 4 and counts[1] > 0
        assert "ranks 0-1 are still running" in veritrace("summary", "stall.stf").stdout
        with subprocess.Popen([veritrace.path, "status", "--watch", "stall.stf"], text=True,
                              stdout=subprocess.PIPE) as watch:
            assert watch.stdout.readline().startswith("The job is progressing")
            Path("end").touch()
            assert "The job ended normally" in watch.communicate(timeout=60)[0]
        finish(job)


def test_a_slow_step_that_is_usual_holds_nothing_up(mpi, veritrace):
    with stalled(mpi, "slow", ranks=2, wait=1.5):
        for _ in range(2):
            text = veritrace("status", "stall.stf").stdout
            assert text.startswith("The job is progressing"), text


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root to become another user")
def test_only_who_may_write_the_folder_can_ask(mpi, veritrace, tmp_path):
    def as_nobody():
        os.setuid(65534)
    with stalled(mpi, "sleep", ranks=2, wait=0.3):
        tmp_path.chmod(0o755)
        # The user may not search the folders above the program and the trace.
        with open(veritrace.path, "rb") as program:
            result = subprocess.run([f"/proc/self/fd/{program.fileno()}", "status", "stall.stf"],
                                    pass_fds=[program.fileno()], preexec_fn=as_nobody, text=True,
                                    capture_output=True, timeout=60)
        time.sleep(0.8)
    assert "the job cannot be asked" in result.stderr and "Permission denied" in result.stderr
    assert re.search(r"^0 +in_mpi .* 1 +in MPI_Waitall", result.stdout, re.M), result.stdout
    assert "STATUS" not in subprocess.check_output(
        [veritrace.path.with_name("xstftool"), "stall.stf"], text=True, stderr=subprocess.DEVNULL)
