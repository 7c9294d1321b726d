"""What --strict costs on threaded CP2K and GROMACS, from start to exit.

Each runs on two ranks of two threads, for about a minute on two cores. Threads sleep while they
wait, so that they can share a core.
"""

import shutil
from functools import partial
from pathlib import Path
from statistics import median
from string import Template

from measure import ROOT, Bench, Variant, Words, execute
from mpis import Mpi
from table import at_most, print_table

DEBIANS_MPI = Mpi("openmpi")
RANKS = 2
ROUNDS = 3
MAX_RATIO = 2
THREADS = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}

TOPOLOGY = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
Water
[ molecules ]
"""
PARAMETERS = "nsteps = $steps\ndt = 0.002\ncoulombtype = PME\ngen-vel = yes\ngen-seed = 1\n"


def cp2k(folder: Path, share: float) -> Words:
    text = (ROOT / "bench/applications/inputs/ammonia.inp").read_text()
    (folder / "ammonia.inp").write_text(Template(text).substitute(steps=int(150 * share)))
    return ["cp2k.psmp", "-i", folder / "ammonia.inp"]


def gromacs(folder: Path, share: float) -> Words:
    """A box of water."""
    (folder / "topol.top").write_text(TOPOLOGY)
    (folder / "grompp.mdp").write_text(Template(PARAMETERS).substitute(steps=int(6000 * share)))
    execute(["gmx", "solvate", "-cs", "spc216.gro", "-box", 4, "-p", "-o", "conf.gro"], folder)
    execute(["gmx", "grompp", "-maxwarn", 1], folder)
    return ["gmx_mpi", "mdrun", "-s", folder / "topol.tpr", "-ntomp", 2, "-notunepme"]


def run(bench: Bench) -> None:
    rows = []
    variants = [Variant("plain", THREADS),
                bench.preloading("VTmc", "strict", VT_CHECK_STRICT="on", **THREADS)]
    for name, program, prepare in [("CP2K", "cp2k.psmp", cp2k), ("GROMACS", "gmx_mpi", gromacs)]:
        if not shutil.which(program) or DEBIANS_MPI not in bench.mpis:
            print(f"\nSkipping {name}: it needs Open MPI and Debian's {program}.")
            continue
        command = prepare(bench.scratch, 1 / 10 if bench.quick else 1)
        samples = bench.interleave(
            {variant.name: partial(bench.job, DEBIANS_MPI, RANKS, variant, command)
             for variant in variants}, ROUNDS)
        ratios = [strict.seconds / plain.seconds
                  for plain, strict in zip(samples["plain"], samples["strict"])]
        rows.append([name, f"{median(each.seconds for each in samples['plain']):.1f}",
                     at_most(median(ratios), MAX_RATIO), f"{min(ratios):.2f} to {max(ratios):.2f}"])
    if rows:
        print_table("Time under --strict over plain time, with two threads a rank",
                    ["Application", "Plain, s", f"Ratio, at most {MAX_RATIO}", "Range"], rows)
