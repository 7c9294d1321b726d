"""The verdict on each of the jobs in programs/scenes.c. They run side by side, to save time."""

import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import LONG
from status.stalls import HELD_UP, PATIENCE, stack, under_one_mpi, verdict

RUNNING = "The job is running, but no rank has communicated for "
# The ranks, and what the verdict is once the scene has lasted long enough.
SCENES = {
    "calls": (6, "The job is held up by rank 0, which is asleep in nap "),
    "skip": (3, "The job is deadlocked: "),
    "team": (2, HELD_UP + "computing in work "),
    "workers": (3, RUNNING),
    "listeners": (2, RUNNING),
    "logger": (4, "The job is progressing: "),
    "linger": (1, "The job ended normally ")}


def start(mpi, scene, ranks, **options):
    program = mpi.compile("programs/scenes.c", flags=["-fopenmp"])
    return mpi.start(program, ranks=ranks, args=[scene], preload="VT", **options)


@pytest.fixture(scope="module")
def seen(mpi, veritrace, tmp_path_factory):
    """For each scene, the text of `status` and the folder."""
    def ask(scene):
        ranks, expected = SCENES[scene]
        with jobs[scene] as job:
            job.wait_for_output("ready", ranks)
            time.sleep(PATIENCE)
            return verdict(veritrace, expected, trace=job.folder / "scenes.stf"), job.folder

    with contextlib.ExitStack() as running, ThreadPoolExecutor(len(SCENES)) as pool:
        jobs = {scene: running.enter_context(start(mpi, scene, ranks,
                                                   cwd=tmp_path_factory.mktemp(scene)))
                for scene, (ranks, _) in SCENES.items()}
        return dict(zip(SCENES, pool.map(ask, SCENES)))


@pytest.mark.parametrize("scene", SCENES)
def test_verdict(seen, scene):
    assert seen[scene][0].startswith(SCENES[scene][1]), seen[scene][0]


def test_every_kind_of_call_waits_for_the_right_ranks(seen):
    rows = re.findall(r"^(\d) +in_mpi .* s +(\S+) +in (\w+) at ", seen["calls"][0], re.M)
    assert sorted(rows) == [
        ("1", "0", "MPI_Win_fence"), ("2", "0", "MPI_Win_wait"), ("3", "0", "MPI_File_open"),
        ("4", "0", "MPI_Probe"), ("5", "0-4", "MPI_Finalize")]


def test_a_rank_that_has_never_communicated_is_in_the_cycle(seen):
    assert re.search(r"0 -> 1 -> 0 \(rank 0 in MPI_Barrier .*, rank 1 in MPI_Finalize ",
                     seen["skip"][0])


def test_the_stack_is_that_of_the_thread_that_works(seen):
    assert stack(seen["team"][0])[0] == "work"
    assert stack(seen["listeners"][0])[:3] == ["work", "listeners", "main"]


def test_a_process_may_outlast_mpi(seen):
    assert "no record of an exit of rank 0, which may still run" in seen["linger"][0]


@pytest.mark.parametrize("scene, holders", [
    ("calls", ["rank 0"]), ("team", ["rank 1"]), ("skip", ["rank 1"]), ("listeners", [])])
def test_the_summary_of_a_killed_job_names_who_held_it_up(veritrace, seen, scene, holders):
    text = veritrace("summary", seen[scene][1] / "scenes.stf").stdout
    assert re.findall(r"held up by: (.*); the longest wait", text) == holders


@under_one_mpi(0)
def test_a_job_that_forks_and_unloads_code_is_not_harmed(mpi, veritrace):
    plugin = mpi.compile("programs/plugin.c", shared=True)
    with start(mpi, "unloading", 2, env={"PLUGIN": plugin}) as job:
        job.wait_for_output("ready", 2)
        for _ in range(40 if LONG else 2):
            assert veritrace("status", "scenes.stf").stdout.startswith(RUNNING)
        Path("end").touch()
        job.wait(check=True)
    veritrace("verify", "scenes.stf")


@pytest.mark.skipif(not LONG, reason="scripts/test-long runs it")
def test_a_pause_long_ago_in_a_long_run_is_usual(mpi, veritrace):
    with start(mpi, "checkpoints", 2) as job:
        job.wait_for_output("ready", 2)
        time.sleep(1.2)
        assert re.match(r"The job is progressing.* For now it waits for rank 1, .* pause of ",
                        veritrace("status", "scenes.stf").stdout)
        assert verdict(veritrace, HELD_UP, 30, "scenes.stf").startswith(HELD_UP + "asleep")
        [data] = [file for file in Path().glob("scenes.stf.*") if ".live." not in file.name]
        assert data.read_bytes().rpartition(b"xiTV")[2].count(b"VTck") < 2 * 16, "unlisted chunks"
