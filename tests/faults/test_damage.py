"""A damaged trace gives its intact part, and a warning that names the file."""

import random
import shutil
from pathlib import Path

import pytest

from faults import victim
from harness import LONG

STEPS = 30
COMMANDS = [["summary"], ["waits"], ["messages"], ["report", "-o", "out.html"],
            ["export", "--to", "perfetto", "-o", "out.pftrace"]]


@pytest.fixture(scope="module")
def sound(mpi, tmp_path_factory):
    return mpi.run(victim.program(mpi), args=[STEPS], preload="VT",
                   env=victim.SMALL_BLOCKS | {"VT_STF_PROCS_PER_FILE": 1},
                   cwd=tmp_path_factory.mktemp("sound")).folder


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 16]) + data[at + 1:]


DAMAGES = {
    "flip": flip,
    "cut": lambda data, at: data[:at],
    "zeros": lambda data, at: data[:at] + bytes(4096) + data[at + 4096:],
    "gap": lambda data, at: data[:at] + data[at + 100:],
    "junk": lambda data, at: data[:at] + b"VTck" * 50 + data[at:],
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_data_file(sound, veritrace, damage):
    shutil.copytree(sound, ".", dirs_exist_ok=True)
    [file] = Path().glob("victim.stf.*.1")
    data, done = file.read_bytes(), victim.finished()
    chance = random.Random(damage)
    for _ in range(20 if LONG else 1):
        # A cut between two chunks leaves nothing wrong in the file itself.
        at = data.index(b"VTck", chance.randrange(len(data) // 2, len(data) * 3 // 4))
        file.write_bytes(DAMAGES[damage](data, at + chance.randrange(1, 90)))
        kept = victim.traced(veritrace, "victim.stf")
        assert kept[0, "MPI_Send"] == done[0, "MPI_Send"]
        assert done[1, "MPI_Send"] / 3 < kept[1, "MPI_Send"] < done[1, "MPI_Send"] + 1
        for command in COMMANDS:
            assert f"{file.name} is damaged" in veritrace(*command, "victim.stf").output
        assert veritrace("verify", "victim.stf", check=False).returncode == 1


@pytest.mark.parametrize("damage", [lambda data: flip(data, 13), lambda data: data[:20]],
                         ids=["flip", "cut"])
def test_a_damaged_index(sound, veritrace, damage):
    shutil.copytree(sound, ".", dirs_exist_ok=True)
    index = Path("victim.stf")
    index.write_bytes(damage(index.read_bytes()))
    assert victim.traced(veritrace, index) == victim.finished()
    assert "victim.stf is damaged: its index" in veritrace("functions", index).stderr


def test_the_live_files_of_a_killed_job_are_gone(mpi, veritrace):
    """As after a power cut. What was flushed still has its names."""
    with mpi.start(victim.program(mpi), args=[STEPS], preload="VT",
                   env=victim.SMALL_BLOCKS | {"PAUSE_AT": 10}) as job:
        job.wait_for_output("paused", 2)
    for file in Path().glob("*.live.*"):
        file.unlink()
    kept = victim.traced(veritrace, "victim.stf")
    assert all(5000 < kept[rank, "MPI_Send"] <= 10_000 for rank in (0, 1))
    assert "the end is missing" in veritrace("functions", "victim.stf").stderr
