"""Where the trace's folder cannot be mapped for writing, a job that dies still keeps its trace."""

import contextlib
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from collector import steps
from faults import victim


@pytest.fixture
def temporary(tmp_path_factory):
    return tmp_path_factory.mktemp("node")


def start(mpi, temporary, args, **env):
    shim = mpi.compile("programs/limited_folder.c", shared=True)
    return mpi.start(victim.program(mpi), args=args, preload=["VT", shim], env=env | {
        "LACKS": "locks mmap", "TMPDIR": temporary,
        "UCX_MEM_EVENTS": "no"})  # or UCX leads mmap() past the shim


@pytest.fixture
def paused(mpi, temporary):
    with start(mpi, temporary, [4], PAUSE_AT=2) as job:
        job.wait_for_output("paused", 2)
        assert len(copiers(temporary)) == 1
        yield job


def copiers(temporary):
    """The processes that this test's job started to copy its live file."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (process / "cmdline").read_bytes().split(b"\0")
            if words[0].endswith(b"copy-live") and words[1].startswith(bytes(temporary) + b"/"):
                found.append(int(process.name))
    return found


def blocks_of(live_file):
    """Without the end of each header, through which a running job is asked for its status."""
    return re.sub(rb"(VTlv.{492}).{16}", rb"\1", live_file.read_bytes(), flags=re.S)


def await_no_copier(temporary):
    deadline = time.monotonic() + 60
    while copiers(temporary):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_whole(veritrace):
    assert victim.traced(veritrace, "victim.stf") == victim.finished()
    assert victim.finished()[1, "MPI_Send"] > 0
    veritrace("verify", "victim.stf")


def test_a_normal_end_leaves_nothing(paused, temporary, veritrace):
    [live] = temporary.glob("veritrace.*")
    assert live.stat().st_mode & 0o777 == 0o600
    Path("go").touch()
    assert steps.warnings(paused.wait(check=True)) == []
    await_no_copier(temporary)
    assert not list(temporary.glob("veritrace.*")) and not list(Path().glob("*live*"))
    assert_whole(veritrace)


def test_the_ranks_are_killed(paused, temporary, veritrace):
    paused.signal_ranks(signal.SIGKILL)
    assert steps.warnings(paused.wait()) == []
    assert_whole(veritrace)
    await_no_copier(temporary)
    assert not list(temporary.glob("veritrace.*"))
    assert_whole(veritrace)


def test_everything_is_killed_and_then_the_node_is_wiped(paused, temporary, veritrace):
    [live], [copy] = temporary.glob("veritrace.*"), Path().glob("victim.*.live.0")
    paused.signal_ranks(signal.SIGSTOP)  # a rank that runs keeps recording its use of the machine
    paused.wait_until(lambda: blocks_of(copy) == blocks_of(live), "a copy")
    [copier] = copiers(temporary)
    os.kill(copier, signal.SIGKILL)
    paused.kill()
    aside = copy.rename("aside")
    assert_whole(veritrace)
    aside.rename(copy)
    shutil.rmtree(temporary)
    assert_whole(veritrace)


def test_a_signal_needs_neither_the_copier_nor_the_node(paused, temporary, veritrace):
    [copier], [copy] = copiers(temporary), Path().glob("victim.*.live.0")
    os.kill(copier, signal.SIGKILL)
    await_no_copier(temporary)
    copy.unlink()
    paused.signal_ranks(signal.SIGTERM, [0])
    paused.wait()
    shutil.rmtree(temporary)
    kept, done = victim.traced(veritrace, "victim.stf"), victim.finished()
    assert [kept[0, name] for name in victim.FUNCTIONS] == [
        done[0, name] for name in victim.FUNCTIONS] == [2000, 2000, 2]
    assert "SIGTERM" in veritrace("summary", "victim.stf").stdout


def test_a_copy_that_is_older_than_the_ranks_blocks_is_no_damage(paused, temporary, veritrace):
    [copier], [copy] = copiers(temporary), Path().glob("victim.*.live.0")
    os.kill(copier, signal.SIGKILL)
    paused.kill()
    await_no_copier(temporary)
    shutil.rmtree(temporary)
    copy.write_bytes(b"")
    output = veritrace("summary", "victim.stf").output
    assert "is incomplete: the end is missing" in output and "damaged" not in output


def test_the_copy_of_a_busy_job_is_sound_at_any_moment(mpi, temporary, veritrace):
    with start(mpi, temporary, [10**9], VT_MEM_BLOCKSIZE="32KB") as job:
        job.wait_until(lambda: victim.finished().get((1, "MPI_Sendrecv"), 0) > 30, "30 steps")
        [copier] = copiers(temporary)
        os.kill(copier, signal.SIGKILL)
        job.kill()
    await_no_copier(temporary)
    shutil.rmtree(temporary)
    assert "damaged" not in veritrace("summary", "victim.stf").output
    assert "last events may be missing" in veritrace("verify", "victim.stf", check=False).output
    kept, done = victim.traced(veritrace, "victim.stf"), victim.finished()
    for rank in (0, 1):
        assert 0 <= done[rank, "MPI_Send"] + 1 - kept[rank, "MPI_Send"] < 32768
