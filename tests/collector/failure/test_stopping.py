"""libVTfs, STOPFILE-NAME and libVTim."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "programs/stall.c"
IMPATIENT = {"VT_DEADLOCK_TIMEOUT": "0.7s"}


@pytest.fixture(scope="module")
def stall(mpi):
    return mpi.compile(SOURCE, flags=["-pthread"])


def line_of(text):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if text in line)


def assert_closed(result, veritrace):
    assert result.returncode != 0
    assert veritrace("verify", result.trace).returncode == 0
    assert [path.name for path in result.folder.iterdir()
            if ".live." in path.name or ".board." in path.name] == []


def test_a_stuck_job_ends_and_says_where_each_rank_stood(mpi, stall, veritrace):
    without_locks = mpi.compile("tests/collector/programs/limited_folder.c", shared=True)
    result = mpi.run(stall, ranks=3, args=["stuck"], preload=["VTfs", without_locks],
                     env=IMPATIENT | {"LACKS": "locks"}, check=False, dies_in_finalize=True)
    assert result.stderr.count("all its ranks have waited in MPI for 0.7 s") == 1
    assert sorted(re.findall(r"\[(\d)\] VeriTrace ERROR: stuck in (.*), at .*/stall.c:(\d+)",
                             result.stderr)) == [
        ("0", "MPI_Recv from rank 1 (tag 7) on COMM_WORLD", str(line_of("/* first */"))),
        ("1", "MPI_Barrier on COMM_WORLD", str(line_of("/* second */"))),
        ("2", "MPI_Finalize", str(line_of("MPI_Finalize")))]
    assert result.stdout.count("unflushed") == 3
    assert_closed(result, veritrace)
    assert "because all ranks were stuck" in veritrace("summary", result.trace).stdout


def test_a_slow_job_is_left_alone(mpi, stall):
    result = mpi.run(stall, args=["slow"], preload="VTfs", env=IMPATIENT | {"VT_VERBOSE": 0})
    assert result.stderr == ""
    assert not list(result.folder.glob("*.board.*"))


def test_the_stop_file_ends_a_running_job(mpi, stall, veritrace):
    with mpi.start(stall, args=["endless"], preload="VT",
                   env={"VT_STOPFILE_NAME": "stop", "VT_LOGFILE_FORMAT": "SINGLESTF"}) as job:
        job.wait_for_output("running", 2)
        Path("stop").touch()
        result = job.wait()
    assert result.stderr.count(f"the stop file {result.folder}/stop exists") == 1
    assert_closed(result, veritrace)
    assert "because of the stop file" in veritrace("summary", result.trace).stdout


def test_libvtim_keeps_only_calls_that_can_block(mpi, veritrace):
    program = mpi.compile(SOURCE, flags=["-pthread"], relink="VTim")
    result = mpi.run(program, args=["once"])
    assert {row["function"]: row["calls"] for row in veritrace.csv("functions", result.trace)} == {
        "User_Code": 2, "MPI_Init_thread": 2, "MPI_Waitall": 2, "MPI_Sendrecv": 2,
        "MPI_Finalize": 2}
    assert veritrace("verify", result.trace).returncode == 0
