"""Faults at random places of real programs. The long form plants 200."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from diverge.runs import first, record
from harness import LONG

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
EX19 = Path("/usr/share/petsc/3.18/share/petsc/examples/src/snes/tutorials/ex19.c")
LAST_TURNS = 1  # LAMMPS ends with a sum of timings, which is ignored
LONG_FAULTS = {"halo": 40, "lammps": 60, "petsc": 60}  # halo runs under two MPIs


def command(mpi, name):
    if name == "halo":
        return [mpi.compile("mpi-examples/halo.c", flags=["-lm"]), 40]
    if not LONG or mpi.name != "openmpi":
        pytest.skip("Debian's applications run in the long tests, under Open MPI")
    if name == "lammps" and MELT.exists() and shutil.which("lmp"):
        Path("in.melt").write_text(re.sub(r"(?m)^run\s.*", "run 40 post no", MELT.read_text()))
        return ["lmp", "-log", "none", "-in", "in.melt"]
    if name == "petsc" and EX19.exists():
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "PETSc"], text=True)
        return [mpi.compile(EX19, flags=["-w", *flags.split(), "-lm"]),
                "-da_refine", 1, "-snes_max_it", 3]
    return pytest.skip(f"needs Debian's {name}, with its examples")


@pytest.mark.parametrize("name", LONG_FAULTS)
def test_a_fault_is_placed_at_the_first_message(mpi, veritrace, name):
    program = command(mpi, name)
    planter = mpi.compile("programs/plant.c", shared=True, flags=["-O0", "-ldl"])

    def run(rank, turn, bit):
        return record(mpi, program, preload=[planter, "VT"], check=False,
                      env={"PLANT": f"{rank} {turn} {bit}"})

    result, good = run(-1, 0, 0)
    turns = min(map(int, re.findall(r"turns (\d+)", result.stderr))) - LAST_TURNS
    chance = random.Random(name + mpi.name)
    wrong = []
    for index in range(LONG_FAULTS[name] if LONG else 2):
        rank, bit = chance.randrange(2), chance.randrange(52) if index % 2 else -1
        result, bad = run(rank, chance.randrange(turns) if index else 0, bit)
        function, call, element = re.search(r"planted (\w+) (\d+) (\d+)", result.stderr).groups()
        expected = rank, function, int(call)
        if bit < 0:
            found = first(veritrace, "--nan", bad, columns="rank function call element")
            expected += (int(element),)
        else:
            found = first(veritrace, good, bad, "--ignore", "*::Finish::*",
                          columns="rank function call cause")
            expected += ("computation",)
        if found != expected:
            wrong.append((bad.name, found, expected))
    assert wrong == []
