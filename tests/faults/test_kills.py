"""SIGKILL at any moment leaves a sound trace with every finished call, once."""

import random

import pytest

from faults import victim
from harness import LONG

# The steps to make, and the microseconds within which the kill comes.
PHASES = {"loop": (10**9, 30_000), "finalize": (10, 3_000), "exit": (10, 700)}
SETTINGS = [victim.SMALL_BLOCKS | {"VT_COMPRESSION": "zlib"}, victim.SMALL_BLOCKS, {},
            victim.SMALL_BLOCKS | {"VT_LOGFILE_FORMAT": "SINGLESTF"}]


@pytest.mark.parametrize("seed", range(200 if LONG else 4))
def test_a_kill_at_a_random_moment(mpi, veritrace, seed):
    chance = random.Random(seed)
    phase = ["loop", "finalize", "loop", "exit"][seed % 4]
    steps, span = PHASES[phase]
    # A kill that comes too late is tried again, sooner.
    delay, rank, env = chance.randrange(span), chance.randrange(2), chance.choice(SETTINGS)
    while (result := mpi.run(victim.program(mpi), args=[steps, phase, delay, rank], preload="VT",
                             env=env, check=False,
                             dies_in_finalize=phase != "loop")).returncode == 0:
        assert delay > 0
        delay //= 2
    victim.assert_nothing_lost_or_doubled(veritrace, result)
    veritrace("verify", result.trace)
    veritrace("summary", result.trace)
