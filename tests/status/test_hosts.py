"""Seeded faults on simulated hosts, whose live files the asking host cannot see."""

import random
import re
from pathlib import Path

import pytest

from harness import LONG
from scale.hosts import simulated_hosts
from status.stalls import stalled, verdict

HOSTS, RANKS = 2, 4
HELD_UP = "The job is held up by rank {0}, which is "
VERDICTS = {
    "spin": HELD_UP + "computing in spin ",
    "sleep": HELD_UP + "asleep in nap ",
    "pipe": HELD_UP + r"in a file call on pipe:\S+ in read_pipe ",
    "stop": HELD_UP + "stopped in stop_here ",
    "kill": r"The job ended .*(: rank {0} was killed|held up by rank {0},)|" + HELD_UP + "dead",
    "skip": r"The job is deadlocked: .*rank {0} in MPI_Waitall",
    "none": "The job is progressing",
    "slow": "The job is progressing"}
FAULTS = list(VERDICTS)[:6]


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with simulated_hosts(HOSTS, tmp_path_factory.mktemp("hosts")) as made:
        yield made


def first_line(mpi, veritrace, hosts, fault, rank, step, tries):
    """Each host has a /dev/shm of its own."""
    with stalled(mpi, fault, rank, step, RANKS, wait=1.5,
                 env={"VT_FLUSH_PREFIX": "/dev/shm", "VT_LOGFILE_OVERWRITE": "on"} if fault != "kill"
                 else {"VT_LOGFILE_OVERWRITE": "on"}, **hosts.options(mpi)):
        expected = VERDICTS[fault].format(rank)
        line = verdict(veritrace, expected[:20], tries).splitlines()[0]
        if fault == "none":
            assert "still running" in veritrace("verify", "stall.stf").output
    return None if re.match(expected, line) else f"{fault} on rank {rank}: {line}"


def test_seeded_faults(mpi, veritrace, hosts):
    choose = random.Random(mpi.name)
    faults = [FAULTS[i % len(FAULTS)] for i in range(50)] if LONG else ["stop"]
    misses = [miss for fault in faults
              if (miss := first_line(mpi, veritrace, hosts, fault, choose.randrange(RANKS),
                                     choose.randrange(1, 100), 1 if LONG else 4))]
    print(f"{mpi.name}: {len(faults) - len(misses)} of {len(faults)} right", *misses, sep="\n")
    assert len(misses) <= len(faults) // 20
    assert list(Path().glob(".veritrace-*.question")) == []


def test_healthy_jobs(mpi, veritrace, hosts):
    for step, fault in enumerate(["none", "slow"] * 5 if LONG else ["none"]):
        assert first_line(mpi, veritrace, hosts, fault, step % RANKS, 10 + step, 1) is None
