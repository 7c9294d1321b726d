"""Starts programs/stall.c, and asks it what it is doing."""

import contextlib
import re
import time

import pytest

from harness import LONG
from harness.mpi import find_mpis

PATIENCE = 0.9  # with the time to ask, the second that it takes to count as being held up
HELD_UP = "The job is held up by rank 1, which is "
MPIS = find_mpis()


def under_one_mpi(which):
    """For a test that hardly depends on the MPI. The long tests use all of them."""
    return pytest.mark.parametrize("mpi", MPIS if LONG else [MPIS[which % len(MPIS)]],
                                   indirect=True)


def program(mpi, flags=()):
    return mpi.compile("tests/status/programs/stall.c", flags=["-pthread", *flags])


@contextlib.contextmanager
def stalled(mpi, fault, rank=1, step=20, ranks=4, flags=(), wait=PATIENCE, preload="VT", **options):
    with mpi.start(program(mpi, flags), ranks=ranks, args=[fault, rank, step], preload=preload,
                   **options) as job:
        job.wait_for_output("planted")
        time.sleep(wait)
        yield job


def verdict(veritrace, expected, tries=6, trace="stall.stf"):
    """The text, once it has that verdict. A busy machine makes the job's usual pauses longer."""
    for _ in range(tries):
        text = veritrace("status", trace).stdout
        if expected in text.splitlines()[0]:
            break
    return text


def stack(text):
    return re.findall(r"^    (\w+) \((?:stall|scenes).c:\d+\)$", text, re.M)
