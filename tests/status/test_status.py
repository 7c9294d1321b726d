"""`veritrace status` on real jobs that hang, are slow, are stopped or die."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from analyzer.planted import Trace, pick
from harness import LONG, ROOT
from status.stalls import HELD_UP, stack, stalled, under_one_mpi, verdict


def rows(veritrace, *columns):
    table = veritrace.csv("status", "stall.stf")
    return [tuple(row[column] for column in columns) for row in table]


def finish(job):
    Path("end").touch()
    result = job.wait(check=True)
    assert "interrupted" not in result.stdout and "WARNING" not in result.stderr
    assert [file.name for file in Path().glob(".*")] == []


@under_one_mpi(0)
def test_a_rank_that_computes(mpi, veritrace):
    with stalled(mpi, "spin") as job:
        text = verdict(veritrace, HELD_UP)
        assert re.match(HELD_UP + r"computing in spin \(stall.c:\d+\); 3 ranks have waited", text)
        assert stack(text) == ["spin", "compute", "main"]
        assert "Its last MPI call: MPI_Allreduce at stall.c:" in text
        table = veritrace.csv("status", "stall.stf")
        assert pick(table, "state function waits_for role") == [
            ("in_mpi", "MPI_Waitall", 1, ""), ("computing", "spin", "", "holds_up"),
            ("in_mpi", "MPI_Waitall", 1, ""), ("in_mpi", "MPI_Allreduce", "0-2", "")]
        assert all(1 < row["seconds"] < 60 and "stall.c:" in row["location"] for row in table)
        finish(job)
    text = veritrace("status", "stall.stf").stdout
    assert text.startswith("The job ended normally after ")
    assert rows(veritrace, "state") == [("ended",)] * 4
    veritrace("verify", "stall.stf")


@under_one_mpi(1)
@pytest.mark.parametrize("fault, flags, activity, routine", [
    ("poll", "-O2", "asleep", "nap"),
    ("pipe", "-O0", r"in a file call on pipe:\[\d+\]", "read_pipe")])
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
    assert re.match(r"The job ended after .*\. It was held up by rank 1, which was outside MPI "
                    "after MPI_Allreduce", veritrace("status", "stall.stf").stdout)
    text = veritrace("summary", "stall.stf").stdout
    assert "held up by: rank 1; the longest wait had lasted " in text, text
    assert mpi.run([veritrace.path, "summary", "--parallel", "stall.stf"]).stdout == text


@under_one_mpi(0)
def test_a_rank_that_is_stopped(mpi, veritrace):
    with stalled(mpi, "stop", rank=0, ranks=2, wait=0.2) as job:
        text = veritrace("status", "stall.stf").stdout
        assert text.startswith("The job is held up by rank 0, which is stopped in stop_here "), text
        assert stack(text) == ["stop_here", "compute", "main"]
        job.signal_ranks(signal.SIGSTOP)
        assert veritrace("status", "stall.stf").stdout.startswith("The job is stopped; ")
        assert rows(veritrace, "state", "function") == [("stopped", "main"),
                                                        ("stopped", "MPI_Waitall")]
        job.signal_ranks(signal.SIGCONT)
        finish(job)


@under_one_mpi(0)
@pytest.mark.parametrize("fault, env, proved", [
    ("skip", {}, True), ("tag", {"MULTIPLE": 1}, True),
    ("tag", {"MULTIPLE": 1, "HELPER": 1}, False)])
def test_a_deadlock_needs_proof(mpi, veritrace, fault, env, proved):
    with stalled(mpi, fault, ranks=3, env=env):
        start = "The job is deadlocked: " if proved else "The job is held up by ranks that wait "
        text = verdict(veritrace, start)
        assert text.startswith(start) and re.search(r"(\d) -> \d -> \1 \(", text), text
        assert "rank 1 in MPI_Waitall at stall.c" in text and "in MPI_Allreduce at stall.c" in text
        assert proved or ("another thread might still call MPI" in text and "deadlock" not in text)


@under_one_mpi(1)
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


@under_one_mpi(1)
def test_a_slow_step_that_is_usual_holds_nothing_up(mpi, veritrace):
    with stalled(mpi, "slow", ranks=2, wait=1.5):
        assert veritrace("status", "stall.stf").stdout.startswith("The job is progressing")
        assert rows(veritrace, "role") == [("",)] * 2


@under_one_mpi(0)
def test_calls_that_the_trace_leaves_out_hold_nothing_up(mpi, veritrace):
    with stalled(mpi, "sleep", ranks=2, env={"VT_STATISTICS": "on"}):
        text = veritrace("status", "stall.stf").stdout
    assert text.startswith("The job is running, but its trace leaves out calls (STATISTICS) "), text
    assert re.search(r"^0 +in_mpi +in an unrecorded MPI call at .* main > exchange$", text, re.M)
    assert re.search(r"^1 +computing +asleep at .* main > compute > nap$", text, re.M)


@under_one_mpi(1)
def test_a_kernel_that_never_finished_is_named(mpi, veritrace):
    folder = "tests/collector/cupti/programs"
    cupti = mpi.compile(f"{folder}/stand_in.c", shared=True, name="libcupti.so.12",
                        flags=[f"-I{ROOT}", "-Wl,-soname,libcupti.so.12"])
    launches = mpi.compile(f"{folder}/launches.c", flags=[
        f"-I{ROOT}", "-fPIC", "-pthread", cupti, f"-Wl,-rpath,{cupti.parent}",
        mpi.compile("tests/collector/nvtx/programs/roctx_stand_in.c", shared=True)])
    with mpi.start(launches, ranks=1, args=["hang", "stop"], preload="VT",
                   env={"VT_CUDA": 1}) as job:
        job.wait_until(Path("stop").exists)
        text = verdict(veritrace, "unfinished", trace="launches.stf")
    sentence, _, _, row = text.splitlines()[:4]
    assert sentence.endswith(", with stuck unfinished on its GPU."), text
    assert row.endswith(", with stuck unfinished on its GPU")


def test_long_kernel_names_stay_short_and_apart(veritrace):
    planted = Trace(2, bare=True)
    for process, last in zip(planted, ("char", "long")):
        kernel = f"void launch<For<Policy<{'Tuple<int, float>, ' * 110}{last}>>>(int)"
        process.enter("cudaDeviceSynchronize", 1, group="CUDA")
        process.definitions.put("GPU_PENDING", 0, 7, process.function(kernel, "GPU_Kernel"), 1)
        process.die(15, at=2000)
    result = veritrace("status", planted.write())
    assert result.stderr.count("GPU 0, stream 7)") == 2, result.stderr
    name = r"void launch<For<Policy<\.\.\.>>>\(int\) #(\w+)"
    assert max(map(len, result.output.splitlines())) < 250, result.output
    assert len(set(re.findall(name + " unfinished", result.stdout))) == 2, result.stdout
    assert len(set(re.findall(name + " had not finished", result.stderr))) == 2, result.stderr


def test_a_stripped_program_has_its_place_once(veritrace):
    planted = Trace(1)
    planted[0].recv(1, None, source=0, line="@app+64")
    planted[0].die(15, at=2000)
    assert "in MPI_Recv at app+0x40\n" in veritrace("status", planted.write()).stdout


def test_many_ranks_fit_on_a_screen(veritrace):
    """A killed pipeline, in which each rank waits for the one before."""
    ranks = 10_000 if LONG else 1_000
    planted = Trace(ranks)
    for rank, process in enumerate(planted):
        if rank > 0:
            process.recv(at=1, until=None, source=rank - 1, line=10 + rank % 50)
        process.die(signal.SIGTERM, at=5000)
    trace = planted.write()
    lines = veritrace("status", trace).stdout.splitlines()
    assert "It was held up by rank 0, which was outside MPI after MPI_Init" in lines[0]
    assert len(lines) <= 24 and max(map(len, lines[1:])) <= 160
    assert "held up by: rank 0; the longest wait had lasted 5.0 s" in veritrace(
        "summary", trace).stdout
