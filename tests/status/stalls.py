"""Starts programs/stall.c, and asks it what it is doing."""

import contextlib
import re
import time

PATIENCE = 1.1  # a wait of a second is the shortest that counts as being held up


@contextlib.contextmanager
def stalled(mpi, fault, rank=1, step=20, ranks=4, flags=(), wait=PATIENCE, **options):
    program = mpi.compile("tests/status/programs/stall.c", flags=["-pthread", *flags])
    with mpi.start(program, ranks=ranks, args=[fault, rank, step], preload="VT", **options) as job:
        job.wait_for_output("planted")
        time.sleep(wait)
        yield job


def verdict(veritrace, expected, tries=4):
    """The text, once it has that verdict. A busy machine makes the job's usual pauses longer."""
    for _ in range(tries):
        text = veritrace("status", "stall.stf").stdout
        if expected in text.splitlines()[0]:
            break
    return text


def stack(text):
    return re.findall(r"^    (\w+) \(stall.c:\d+\)$", text, re.M)
