"""Real jobs of many ranks on one machine."""

import math
import re
from pathlib import Path

import pytest

from harness import LONG
from harness.paths import SANITIZER

RANKS = 64 if LONG else 12


@pytest.mark.parametrize("library", ["VT", "VTmc"])
def test_many_ranks(mpi, veritrace, library):
    result = mpi.run(mpi.compile("programs/ring.c"), ranks=RANKS, args=[3], preload=library,
                     env={"VT_CHECK_TRACING": "on"}, timeout=600)
    assert f"token {3 * RANKS}," in result.stdout
    assert not re.search("WARNING:|ERROR:", result.stderr)
    assert len(list(Path().glob("ring.stf.*"))) == math.ceil(RANKS / 16)
    assert [row["count"] for row in veritrace.csv("messages", result.trace)] == [3] * RANKS
    veritrace("verify", result.trace)


@pytest.mark.skipif(bool(SANITIZER), reason="the sanitizer replaces the allocator")
@pytest.mark.parametrize("library", ["VT", "VTmc"])
def test_memory_does_not_grow_with_the_ranks(mpi, library):
    ring, heap = mpi.compile("programs/ring.c"), mpi.compile("programs/heap.c", shared=True)

    def asked_by_rank_0(ranks):
        result = mpi.run(ring, ranks=ranks, args=[0], preload=[library, heap], timeout=600,
                         env={"VT_SYNC_MAX_MESSAGES": 2, "VT_CHECK_TRACING": "on"})
        assert len(re.findall("INFO CLUSTERDEF", Path("ring.prot").read_text())) == ranks // 2
        return int(re.search(r"rank 0 asked for (\d+)", result.stdout)[1])

    # Which ranks pass on the letters of a node depends on a hash, so rank 0 may have some.
    assert asked_by_rank_0(RANKS) - asked_by_rank_0(4) < 1500
