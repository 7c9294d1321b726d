"""Seeded faults on simulated hosts, whose live files the asking host cannot see."""

import random
import re
import signal
import time
from pathlib import Path

import pytest

from harness import LONG
from scale.hosts import simulated_hosts
from status.stalls import PATIENCE, stalled, under_one_mpi, verdict

HOSTS, RANKS = 2, 4
LOCAL_FILES = {"VT_FLUSH_PREFIX": "/dev/shm"}  # each host has one of its own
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
    env = {"VT_LOGFILE_OVERWRITE": "on"} | ({} if fault == "kill" else LOCAL_FILES)
    with stalled(mpi, fault, rank, step, RANKS, wait=1.5, env=env, **hosts.options(mpi)):
        expected = VERDICTS[fault].format(rank)
        line = verdict(veritrace, expected[:20], tries).splitlines()[0]
        if fault == "none":
            assert "still running" in veritrace("verify", "stall.stf").output
    return None if re.match(expected, line) else f"{fault} on rank {rank}: {line}"


@under_one_mpi(1)
def test_seeded_faults(mpi, veritrace, hosts):
    choose = random.Random(mpi.name)
    faults = [FAULTS[i % len(FAULTS)] for i in range(50)] if LONG else ["stop"]
    misses = [miss for fault in faults
              if (miss := first_line(mpi, veritrace, hosts, fault, choose.randrange(RANKS),
                                     choose.randrange(1, 100), 1 if LONG else 4))]
    print(f"{mpi.name}: {len(faults) - len(misses)} of {len(faults)} right", *misses, sep="\n")
    assert len(misses) <= len(faults) // 20
    assert list(Path().glob(".veritrace-*.question")) == []


@under_one_mpi(0)
def test_a_whole_host_that_is_stopped(mpi, veritrace, hosts):
    options = hosts.options(mpi)
    options["launcher_env"]["OMPI_MCA_orte_leave_session_attached"] = 1  # for signal_ranks()
    with stalled(mpi, "none", ranks=RANKS, wait=0, env=LOCAL_FILES, **options) as job:
        assert "still running" in veritrace("verify", "stall.stf").output
        job.signal_ranks(signal.SIGSTOP, [1, 3])
        time.sleep(PATIENCE)
        assert re.match(r"The job is held up by ranks? [13].* does not answer \(its last news is ",
                        verdict(veritrace, "held up", 3))


@pytest.mark.skipif(not LONG, reason="scripts/test-long runs it")
def test_healthy_jobs(mpi, veritrace, hosts):
    for step, fault in enumerate(["none", "slow"] * 5):
        assert first_line(mpi, veritrace, hosts, fault, step % RANKS, 10 + step, 1) is None
