"""Debian's LAMMPS on its melt example, with eight times the atoms: plain, traced and checked."""

import re
import shutil
from functools import partial
from pathlib import Path
from statistics import median

from measure import Bench, Sample, Variant, quartiles
from mpis import Mpi
from table import at_most, print_table

EXAMPLE = Path("/usr/share/lammps/examples/melt/in.melt")
DEBIANS_MPI = Mpi("openmpi")
RANKS = 2
ROUNDS = 21
MAX_ADDED_PERCENT = {"traced": 1, "checked": 10, "strict": 100}


def loop_seconds(sample: Sample) -> float:
    """The time of the simulation's steps, by LAMMPS's own clock."""
    return sample.figure("Loop time of")


def melt_steps(bench: Bench) -> int:
    return 50 if bench.quick else 250


def melt_command(bench: Bench) -> list[str] | None:
    """None, with a notice, where LAMMPS cannot run."""
    if not (EXAMPLE.exists() and shutil.which("lmp") and DEBIANS_MPI in bench.mpis):
        print("\nSkipping LAMMPS: it needs Open MPI and Debian's lammps and lammps-examples.")
        return None
    script = bench.scratch / "in.melt"
    text = EXAMPLE.read_text().replace("0 10 0 10 0 10", "0 20 0 20 0 20")
    script.write_text(re.sub(r"^run\s.*", f"run {melt_steps(bench)}", text, flags=re.MULTILINE))
    return ["lmp", "-log", "none", "-in", str(script)]


def run(bench: Bench) -> None:
    command = melt_command(bench)
    if not command:
        return
    variants = [Variant("plain"), bench.preloading("VT", "traced"),
                bench.preloading("VTmc", "checked"),
                bench.preloading("VTmc", "strict", VT_CHECK_STRICT="on")]
    samples = bench.interleave(
        {variant.name: partial(bench.job, DEBIANS_MPI, RANKS, variant, command)
         for variant in variants}, ROUNDS)

    rows = []
    plain = samples["plain"]
    for name, runs in samples.items():
        percents = [(run.seconds / base.seconds - 1) * 100 for run, base in zip(runs, plain)]
        low, high = quartiles(percents)
        limit = MAX_ADDED_PERCENT.get(name)
        rows.append([name, f"{median(map(loop_seconds, runs)):.3f}",
                     f"{median(run.seconds for run in runs):.3f}",
                     at_most(median(percents), limit) if limit else "", f"{limit or ''}",
                     f"{low:.1f} to {high:.1f}" if limit else "",
                     f"{(runs[0].peak_bytes - plain[0].peak_bytes) / 1e6:.1f}",
                     f"{runs[0].disk_bytes / 1e3:.0f}"])
    print_table(f"LAMMPS melt, 32,000 atoms, {melt_steps(bench)} steps, {RANKS} ranks",
                ["Run", "Steps, s", "Start to exit, s", "Added %", "At most", "Quartiles",
                 "Added MB a rank", "Trace, kB"], rows)
