"""Whether tracing costs more with a second thread, or in a run that is ten times as long."""

from functools import partial
from statistics import median

from measure import Bench, BenchError, Variant
from mpis import Mpi
from table import at_most, print_table

ROUNDS = 7
CALLS = 3_000_000  # of each thread
SAME = 1.1  # a ratio up to this is noise


def rows_for(bench: Bench, mpi: Mpi) -> list[list[str]]:
    program = bench.compile(mpi, "steady.c", "-pthread")
    plain, traced = Variant("plain"), bench.preloading("VT")
    calls = CALLS // (10 if bench.quick else 1)
    shapes = {"base": (1, calls), "threads": (2, calls), "long": (1, 10 * calls)}
    # Without a launcher, which would bind both threads to one core.
    samples = bench.interleave(
        {(name, variant.name): partial(bench.job, None, 1, variant, [program, *shape])
         for name, shape in shapes.items() for variant in (plain, traced)}, ROUNDS)
    if samples["long", traced.name][0].disk_bytes <= samples["base", traced.name][0].disk_bytes:
        raise BenchError(f"the calls were not traced under {mpi.name}")

    def figure(shape: str, label: str, variant: Variant = traced) -> float:
        return median(sample.figure(label) for sample in samples[shape, variant.name])

    def added_nanoseconds(shape: str) -> float:
        return (figure(shape, "call") - figure(shape, "call", plain)) * 1e9

    def megabytes(shape: str) -> float:
        return median(sample.peak_bytes for sample in samples[shape, traced.name]) / 1e6

    pairs = [("Two threads", "Added ns a call", added_nanoseconds("base"),
              added_nanoseconds("threads")),
             ("Ten times as long", "MB", megabytes("base"), megabytes("long")),
             ("Ten times as long", "ms in MPI_Finalize", figure("base", "finalize") * 1e3,
              figure("long", "finalize") * 1e3)]
    return [[mpi.name, change, what, f"{before:.1f}", f"{after:.1f}", at_most(after / before, SAME)]
            for change, what, before, after in pairs]


def run(bench: Bench) -> None:
    print_table("Growth of the cost of tracing",
                ["MPI", "Change", "Figure", "Before", "After", f"Ratio, at most {SAME}"],
                [row for mpi in bench.mpis for row in rows_for(bench, mpi)])
