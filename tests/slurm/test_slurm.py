"""Jobs that sbatch and srun start, under the private Slurm of scripts/test-slurm."""

import os
import re
import time
from pathlib import Path

import pytest

from harness import PREFIX, job, library
from harness.mpi import LAUNCHER_ENVIRONMENT, SKIP_DEVICE_DISCOVERY
from harness.paths import environment
from status.stalls import HELD_UP, program, stack, verdict

pytestmark = pytest.mark.skipif("VERITRACE_SLURM" not in os.environ,
                                reason="it needs a private Slurm; run scripts/test-slurm")


class Slurm:
    def __init__(self, mpi):
        self.env = environment(LAUNCHER_ENVIRONMENT[mpi.name] | SKIP_DEVICE_DISCOVERY | {
            "SLURM_MPI_TYPE": "pmix" if mpi.name == "openmpi" else "pmi2",
            "PATH": f"{PREFIX}/bin:{os.environ['PATH']}"})
        del self.env["OMPI_MCA_plm" if mpi.name == "openmpi" else "UCX_LOG_LEVEL"]
        self.jobs = []

    def __call__(self, *command, check=True):
        return job.run(command, env=self.env, check=check, timeout=300)

    def submit(self, script, *options):
        """Returns the job's id. Its output goes to the file "out"."""
        Path("script").write_text(f"#!/bin/bash\nset -e\n{script}\n")
        self.jobs.append(self("sbatch", "--parsable", "--output=out", "--open-mode=append",
                              *options, "script").stdout.strip())
        return self.jobs[-1]

    def wait_for_output(self, text):
        wait_until(lambda: Path("out").exists() and text in Path("out").read_text())

    def states(self, number):
        """Waits for the end of the job, or of all tasks of the array."""
        wait_until(lambda: not self("squeue", "--noheader", "--jobs", number).stdout)
        return re.findall(r"JobState=(\w+)", self("scontrol", "show", "job", number).stdout)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, Path("out").read_text()
        time.sleep(0.2)


@pytest.fixture
def slurm(mpi):
    made = Slurm(mpi)
    yield made
    for number in made.jobs:
        made("scancel", number, check=False)


@pytest.fixture
def ring(mpi):
    """Its argument is the number of messages that each rank sends."""
    return mpi.compile("tests/scale/programs/ring.c")


def traces(veritrace):
    """The messages that each rank has sent, by the name of the trace."""
    found = {}
    for trace in Path().glob("*.stf"):
        assert "The trace is sound" in veritrace("verify", trace).stdout
        found[trace.name] = [row["count"] for row in veritrace.csv("messages", trace)]
    return found


def other_warnings():
    return [line for line in Path("out").read_text().splitlines()
            if "WARNING" in line and "is writing a trace of the same name" not in line]


def test_steps_in_one_folder_keep_their_traces(slurm, veritrace, ring):
    number = slurm.submit(f"""
        srun -n 2 veritrace record {ring} 1
        srun -n 3 veritrace record {ring} 2
        srun -n 2 --exact veritrace record {ring} 3 &
        srun -n 2 --exact veritrace record {ring} 4 &
        VT_LOGFILE_NAME=run-%j.%s srun -n 2 --exact veritrace record {ring} 5
        wait""", "--ntasks=6")
    assert slurm.states(number) == ["COMPLETED"]
    found = traces(veritrace)
    assert sorted(found.values()) == [[1, 1], [2, 2, 2], [3, 3], [4, 4], [5, 5]]
    [named] = [name for name in found if re.fullmatch(rf"run-{number}\.[234]\.stf", name)]
    assert found[named] == [5, 5]
    assert other_warnings() == []


def test_the_tasks_of_an_array_keep_their_traces(slurm, veritrace, ring):
    number = slurm.submit(f"srun veritrace record {ring} $SLURM_ARRAY_TASK_ID", "--ntasks=2",
                          "--array=1-6")
    assert slurm.states(number) == ["COMPLETED"] * 6
    assert sorted(traces(veritrace).values()) == [[count, count] for count in range(1, 7)]
    assert other_warnings() == []


@pytest.mark.parametrize("name", ["VT", "VTmc"])
def test_the_library_is_preloaded_for_the_whole_script(slurm, veritrace, ring, name):
    number = slurm.submit(f"""
        export LD_PRELOAD={library(name)}
        srun hostname | sort | uniq -c
        srun {ring} 7
        /usr/bin/python3 -c 'print("last line")'""", "--ntasks=2")
    assert slurm.states(number) == ["COMPLETED"]
    assert traces(veritrace) == ({"ring.stf": [7, 7]} if name == "VT" else {})
    own = [line.strip() for line in Path("out").read_text().splitlines() if " INFO: " not in line]
    assert list(filter(None, own)) == ["2 localhost", "token 14, sum 1", "last line"]


@pytest.mark.parametrize("example, check", [("deadlock", "GLOBAL:DEADLOCK:HARD"),
                                            ("type_mismatch", "GLOBAL:MSG:DATATYPE:MISMATCH")])
def test_an_error_of_the_checker_fails_the_job(mpi, slurm, example, check):
    wrong = mpi.compile(f"mpi-examples/wrong/{example}.c")
    result = slurm("srun", "-n", 2, "veritrace", "check", wrong, check=False)
    assert result.stderr.count(f"ERROR: {check}") == 1
    # Slurm's PMI-2 answers any MPI_Abort with SIGKILL.
    assert result.returncode == (1 if mpi.name == "openmpi" else 137), result
    assert slurm.states(slurm.submit(f"srun veritrace check {wrong}", "--ntasks=2")) == ["FAILED"]


def test_a_job_that_runs_to_its_end_with_errors_fails(mpi, slurm):
    wrong = mpi.compile("mpi-examples/wrong/type_mismatch.c")
    result = slurm("env", "VT_CHECK_MAX_ERRORS=0", "srun", "-n", 2, "veritrace", "check", wrong,
                   check=False)
    assert result.returncode == 1 and "aborting" not in result.stderr, result


def test_a_correct_program_passes_the_checker(slurm, ring):
    result = slurm("srun", "-n", 3, "veritrace", "check", ring, 5)
    assert not re.search("(ERROR|WARNING): ", result.output)


@pytest.mark.parametrize("ending, state", [("scancel", "CANCELLED"), ("kill", "CANCELLED"),
                                           ("time", "TIMEOUT")])
def test_a_job_that_slurm_ends_tells_who_held_it_up(mpi, slurm, veritrace, ending, state):
    number = slurm.submit(f"srun veritrace record {program(mpi)} sleep 1 20", "--ntasks=3")
    slurm.wait_for_output("planted")
    time.sleep(1.5)
    text = verdict(veritrace, HELD_UP)
    assert text.startswith(HELD_UP + "asleep in nap ") and stack(text) == ["nap", "compute", "main"]
    if ending == "time":
        slurm("scontrol", "update", f"JobId={number}", "EndTime=now+2")
    else:
        slurm("scancel", *(["--signal=KILL"] if ending == "kill" else []), number)
    assert slurm.states(number) == [state]
    assert "The trace is sound" in veritrace("verify", "stall.stf").stdout
    sums = [row["calls"] for row in veritrace.csv("functions", "stall.stf")
            if row["function"] == "MPI_Allreduce"]
    assert sum(sums) == 3 * 20
    text = veritrace("summary", "stall.stf").stdout
    assert re.search(r"held up by: rank 1; the longest wait had lasted \d", text), text
    assert slurm("srun", "-n", 2, "veritrace", "summary", "--parallel", "stall.stf").stdout == text
