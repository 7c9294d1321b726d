"""Debian's LAMMPS on its melt example, with eight times the atoms: plain, traced and checked."""

import re
import shutil
from functools import partial
from pathlib import Path

from measure import Bench, BenchError, Sample, Variant, best
from mpis import Mpi
from table import at_most, print_table

EXAMPLE = Path("/usr/share/lammps/examples/melt/in.melt")
DEBIANS_MPI = Mpi("openmpi")
RANKS = 2
ROUNDS = 9
MAX_TRACING_PERCENT = 1


def loop_seconds(sample: Sample) -> float:
    """The time of the simulation's steps, by LAMMPS's own clock."""
    found = re.search(r"^Loop time of ([\d.]+)", sample.output, re.MULTILINE)
    if not found:
        raise BenchError(f"LAMMPS did not finish:\n{sample.output}")
    return float(found[1])


def run(bench: Bench) -> None:
    if not (EXAMPLE.exists() and shutil.which("lmp") and DEBIANS_MPI in bench.mpis):
        print("\nSkipping lammps: it needs Open MPI and Debian's lammps and lammps-examples.")
        return
    script = bench.scratch / "in.melt"
    text = EXAMPLE.read_text().replace("0 10 0 10 0 10", "0 20 0 20 0 20")
    steps = 50 if bench.quick else 500
    script.write_text(re.sub(r"^run\s.*", f"run {steps}", text, flags=re.MULTILINE))

    variants = [Variant("plain"), bench.preloading("VT", "traced"),
                bench.preloading("VTmc", "checked")]
    command = ["lmp", "-log", "none", "-in", str(script)]
    samples = bench.interleave(
        {variant.name: partial(bench.job, DEBIANS_MPI, RANKS, variant, command)
         for variant in variants}, ROUNDS)

    rows = []
    plain = best(samples["plain"])
    for name, runs in samples.items():
        fastest = best(runs)
        percent = (fastest.seconds / plain.seconds - 1) * 100
        added = at_most(percent, MAX_TRACING_PERCENT) if name == "traced" else f"{percent:.2f}"
        rows.append([name, f"{min(map(loop_seconds, runs)):.3f}", f"{fastest.seconds:.3f}",
                     added, f"{(fastest.peak_bytes - plain.peak_bytes) / 1e6:.1f}",
                     f"{fastest.disk_bytes / 1e3:.0f}"])
    print_table(f"LAMMPS melt, 32,000 atoms, {steps} steps, {RANKS} ranks",
                ["Run", "Steps, s", "Start to exit, s",
                 f"Added %, traced at most {MAX_TRACING_PERCENT}", "Added MB a rank", "Trace, kB"],
                rows)
