"""What PYTHON-LINES adds to a traced and to a checked mpi4py program."""

from functools import partial
from pathlib import Path
from statistics import median

from measure import ROOT, Bench, execute
from mpis import Mpi
from table import at_most, print_table

ROUNDS = 15
LIMIT_PERCENT = 10
PROBE = """
try:
    import mpi4py
    mpi4py.rc.initialize = False
    from mpi4py import MPI
    print(MPI.get_vendor()[0])
except ImportError:
    pass
"""


def find_python(bench: Bench, mpi: Mpi) -> Path | None:
    private = ROOT / f"build/deps/mpi4py-{mpi.name}/python"
    python = private if private.exists() else Path("/usr/bin/python3")
    vendor = execute([python, "-c", PROBE], bench.scratch)
    return python if vendor.strip().lower().replace(" ", "") == mpi.name else None


def measure(bench: Bench, mpi: Mpi, python: Path, library: str) -> list[str]:
    command = [python, ROOT / "bench/programs/pingpong.py"]
    variants = {lines: bench.preloading(library, VT_PYTHON_LINES=lines) for lines in ("off", "on")}
    samples = bench.interleave({lines: partial(bench.job, mpi, 2, variant, command)
                                for lines, variant in variants.items()}, ROUNDS)
    pairs = list(zip(samples["off"], samples["on"]))
    percent = 100 * median(on.figure("pingpong") / off.figure("pingpong") - 1 for off, on in pairs)
    return [mpi.name, f"lib{library}", f"{median(off.figure('pingpong') for off, _ in pairs):.0f}",
            at_most(percent, LIMIT_PERCENT, 1),
            f"{median(on.figure('send') - off.figure('send') for off, on in pairs):.0f}"]


def run(bench: Bench) -> None:
    rows = []
    for mpi in bench.mpis:
        if python := find_python(bench, mpi):
            rows += [measure(bench, mpi, python, library) for library in ("VT", "VTmc")]
        else:
            print(f"There is no mpi4py for {mpi.name}.")
    print_table("Python lines",
                ["MPI", "Library", "Round trip without, ns", f"Added, % (at most {LIMIT_PERCENT})",
                 "Added to a call, ns"], rows)
