"""A real application, as Debian ships it, through LD_PRELOAD."""

import re
import shutil
from pathlib import Path

import pytest

MELT = Path("/usr/share/lammps/examples/melt/in.melt")


def thermodynamics(result):
    return re.search(r"^ *Step .*?(?=^Loop time)", result.stdout, re.M | re.S)[0].splitlines()


@pytest.fixture(scope="module")
def melt(mpi):
    if not (MELT.exists() and shutil.which("lmp")):
        pytest.skip("needs Debian's lammps and lammps-examples")
    if mpi.name != "openmpi":
        pytest.skip("Debian's LAMMPS is built for Open MPI only")
    return lambda **options: mpi.run(["lmp", "-log", "none", "-in", MELT], **options)


@pytest.fixture(scope="module")
def expected(melt):
    table = thermodynamics(melt())
    assert [row.split()[0] for row in table] == ["Step", "0", "50", "100", "150", "200", "250"]
    return table


def test_traced(melt, expected, veritrace):
    result = melt(preload="VT")
    assert thermodynamics(result) == expected
    veritrace("verify", result.trace)

    calls = {row["function"]: row["calls"] for row in veritrace.csv("functions", result.trace)}
    messages = veritrace.csv("messages", result.trace)
    assert calls["MPI_Init"] == calls["MPI_Finalize"] == 2
    assert {(row["sender"], row["receiver"]) for row in messages} == {(0, 1), (1, 0)}
    assert sum(row["count"] for row in messages) == calls["MPI_Send"] + calls["MPI_Sendrecv"]


def test_checked(melt, expected):
    result = melt(preload="VTmc")
    assert thermodynamics(result) == expected
    assert "INFO: Error checking completed without finding any problems." in result.stderr
