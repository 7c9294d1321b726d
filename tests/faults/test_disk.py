"""The disk fills, the process is killed, or files vanish, at each stage of writing a trace."""

import itertools
import os
import shutil
from pathlib import Path

import pytest

from faults import victim
from harness import LONG

STEPS = 6


def at_each_stage(mpi, fault, short_form):
    """Yields the results of jobs in which ever later operations on the trace's files go wrong."""
    disk = mpi.compile("programs/disk.c", shared=True)
    for stage in itertools.count() if LONG else short_form:
        folder = Path(f"stage{stage}")
        folder.mkdir()
        result = mpi.run(victim.program(mpi), args=[STEPS], preload=["VT", disk], cwd=folder,
                         env=victim.SMALL_BLOCKS | {"FAULT": fault, "FAULT_AT": stage}, check=False,
                         dies_in_finalize=fault == "kill")
        if not (folder / "struck").exists():
            assert LONG and stage > 15
            return
        yield result


def test_the_disk_fills(mpi, veritrace):
    for result in at_each_stage(mpi, "full", [0, 1, 5, 9, 14]):
        victim.assert_ran_on(result, STEPS)
        [warning] = victim.warnings(result)
        assert "No space left on device" in warning
        if "without a trace" in warning:
            assert not list(result.folder.glob("*.stf*"))
            continue
        if not victim.has_data(veritrace, result):
            assert "write any" in veritrace("summary", result.trace, check=False).stderr
            continue
        done, kept = victim.finished(result.folder), victim.traced(veritrace, result.trace)
        assert all(kept[key] <= done[key] for key in kept)
        summary = veritrace("summary", result.trace).output
        assert kept == done or "incomplete" in summary, result
        assert "damaged" not in summary, result


def test_a_kill_inside_a_write(mpi, veritrace):
    for result in at_each_stage(mpi, "kill", [9, 14]):
        assert result.returncode != 0
        if victim.finished(result.folder) or victim.has_data(veritrace, result):
            victim.assert_nothing_lost_or_doubled(veritrace, result)
        if any(victim.finished(result.folder).values()):
            veritrace("verify", result.trace)


def run_disturbed(mpi, disturb, steps, env):
    settings = victim.SMALL_BLOCKS | {"PAUSE_AT": 10} | env
    with mpi.start(victim.program(mpi), args=[steps], preload="VT", env=settings) as job:
        job.wait_for_output("paused", 2)
        disturb()
        Path("go").touch()
        result = job.wait()
    victim.assert_ran_on(result, steps)
    return result


def test_the_folder_vanishes(mpi):
    result = run_disturbed(mpi, lambda: shutil.rmtree("out"), 20, {"VT_LOGFILE_PREFIX": "out"})
    warnings = victim.warnings(result)
    assert 1 <= len(warnings) <= 2
    assert all("out/victim.stf" in line and "No such file" in line for line in warnings)


def test_the_folder_is_moved(mpi, veritrace):
    run_disturbed(mpi, lambda: os.rename("out", "moved"), 20, {"VT_LOGFILE_PREFIX": "out"})
    assert victim.traced(veritrace, "moved/victim.stf") == victim.finished()
    veritrace("verify", "moved/victim.stf")


@pytest.mark.parametrize("size, steps, env", [
    (0, 20, {}), (0, 10, {}), (4096, 20, {}), (0, 20, {"VT_AUTOFLUSH": "off"}),
], ids=["all", "at-the-end", "events", "unflushed"])
def test_a_live_file_is_truncated(mpi, veritrace, size, steps, env):
    def truncate():
        [file] = Path().glob("*.live.0")
        os.truncate(file, size)

    result = run_disturbed(mpi, truncate, steps, env)
    [warning] = victim.warnings(result)
    assert ".live.0 was cut short" in warning
    kept = victim.traced(veritrace, result.trace)
    assert env or all(5000 < kept[rank, "MPI_Send"] <= 10_000 for rank in (0, 1))
    summary = veritrace("summary", result.trace).output
    assert "ranks 0-1 lost events" in summary
    # A cut within a block leaves half of that block in the live file.
    assert summary.count("damaged") == (summary.count(".live.0 is damaged") if size else 0), summary
