"""Legal programs that other tools broke on, under the checker."""

import pytest

from checker.reports import assert_clean, check
from harness.paths import source_file

GUEST = "tests/pmpi/programs/guest.c"


@pytest.mark.parametrize("scenario", ["fork", "lock"])
def test_forked_children_and_a_lock_after_a_fence(mpi, scenario):
    assert_clean(check(mpi, mpi.compile(GUEST, flags=["-pthread"]), args=[scenario],
                       launcher_env={"OMPI_MCA_mpi_warn_on_fork": 0})[0])


@pytest.mark.parametrize("order", [1, -1], ids=["after", "before"])
def test_another_tool(mpi, order):
    other = mpi.compile("tests/pmpi/programs/other_tool.c", shared=True)
    result = mpi.run(mpi.compile(GUEST, flags=["-pthread"]), args=["nothing"],
                     preload=["VTmc", other][::order])
    assert_clean(result)
    assert result.stdout.count("the other tool saw a barrier") == 2


def test_a_pool_of_python_workers(mpi):
    program = [mpi.python, "-m", "mpi4py.futures", source_file("p2p/pool.py")]
    result, _ = check(mpi, program, ranks=3)
    assert_clean(result)
    assert result.stdout == "210\n"
