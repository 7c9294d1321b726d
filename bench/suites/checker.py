"""What checking costs on two ranks: with the default checks, and with all of them switched off."""

import re
from dataclasses import dataclass
from functools import partial

from measure import Bench, BenchError, Sample, Variant
from mpis import Mpi
from table import at_most, print_table

ROUNDS = 9
RANKS = 2
MEBIBYTE = 1 << 20
MAX_GROWTH = 2  # of the cost of a request, from few pending ones to many


@dataclass(frozen=True)
class Pattern:
    title: str
    name: str
    amount: int
    iterations: int  # of each of the program's batches
    target: float | None = None

    @property
    def operations(self) -> int:
        return self.amount if self.name == "pending" else 1


FEW = Pattern("1,000 pending receives", "pending", 1000, 20)
MANY = Pattern("100,000 pending receives", "pending", 100_000, 1)
PATTERNS = [Pattern("8-byte ping-pong", "pingpong", 8, 10_000, 3),
            Pattern("8-byte allreduce", "allreduce", 8, 10_000, 3),
            Pattern("1 MiB ping-pong", "pingpong", MEBIBYTE, 50, 1.5),
            Pattern("1 MiB allreduce", "allreduce", MEBIBYTE, 50, 1.5), FEW, MANY]


def microseconds(sample: Sample, pattern: Pattern) -> float:
    found = re.search(r"^iteration ([\d.]+)$", sample.output, re.MULTILINE)
    if not found:
        raise BenchError(f"the program did not finish:\n{sample.output}")
    return float(found[1]) * 1e6 / pattern.operations


def measure(bench: Bench, mpi: Mpi) -> dict[Pattern, list[float]]:
    """For each pattern, the times without the checker, with it, and with its checks off."""
    program = bench.compile(mpi, "checked.c")
    variants = [Variant("plain"), bench.preloading("VTmc", "checked"),
                bench.preloading("VTmc", "off", VT_CHECK="** off")]
    divisor = 10 if bench.quick else 1
    samples = bench.interleave(
        {(pattern, variant.name): partial(
            bench.job, mpi, RANKS, variant,
            [program, pattern.name, pattern.amount, max(1, pattern.iterations // divisor)])
         for pattern in PATTERNS for variant in variants}, ROUNDS)
    return {pattern: [min(microseconds(sample, pattern)
                          for sample in samples[pattern, variant.name]) for variant in variants]
            for pattern in PATTERNS}


def run(bench: Bench) -> None:
    rows, growths = [], []
    for mpi in bench.mpis:
        times = measure(bench, mpi)
        for pattern, (plain, checked, off) in times.items():
            ratio = checked / plain
            rows.append([mpi.name, pattern.title, f"{plain:.2f}", f"{checked:.2f}",
                         at_most(ratio, pattern.target) if pattern.target else f"{ratio:.2f}",
                         f"{pattern.target or ''}", f"{off / plain:.2f}"])
        plain, checked, _ = (many / few for many, few in zip(times[MANY], times[FEW]))
        growths.append([mpi.name, f"{plain:.2f}", at_most(checked, MAX_GROWTH)])
    print_table("Cost of checking", ["MPI", "Pattern", "Plain, us", "Checked, us", "Ratio",
                                     "At most", "Ratio, checks off"], rows)
    print_table("Time a request with 100,000 pending, over that with 1,000",
                ["MPI", "Plain", f"Checked, at most {MAX_GROWTH}"], growths)
