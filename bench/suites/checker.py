"""What checking costs on two ranks: with the default checks, and with all of them switched off."""

import re
from dataclasses import dataclass
from functools import partial
from statistics import median

from measure import Bench, BenchError, Sample
from mpis import Mpi
from table import at_most, print_table

ROUNDS = 5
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


@dataclass(frozen=True)
class Timing:
    """Medians over all pairs of turns; times are microseconds."""

    plain: float
    checked: float
    ratio: float


def timing_of(samples: list[Sample], pattern: Pattern) -> Timing:
    turns = [[float(seconds) * 1e6 / pattern.operations for seconds in pair] for sample in samples
             for pair in re.findall(r"^turns ([\d.]+) ([\d.]+)$", sample.output, re.MULTILINE)]
    if not turns:
        raise BenchError(f"the program did not finish:\n{samples[0].output}")
    return Timing(median(plain for plain, _ in turns), median(checked for _, checked in turns),
                  median(checked / plain for plain, checked in turns))


def measure(bench: Bench, mpi: Mpi) -> dict[Pattern, list[Timing]]:
    """For each pattern, the timings with the default checks and with none."""
    program = bench.compile(mpi, "checked.c")
    variants = [bench.preloading("VTmc", "checked"),
                bench.preloading("VTmc", "off", VT_CHECK="** off")]
    divisor = 10 if bench.quick else 1
    samples = bench.interleave(
        {(pattern, variant.name): partial(
            bench.job, mpi, RANKS, variant,
            [program, pattern.name, pattern.amount, max(1, pattern.iterations // divisor)])
         for pattern in PATTERNS for variant in variants}, ROUNDS)
    return {pattern: [timing_of(samples[pattern, variant.name], pattern) for variant in variants]
            for pattern in PATTERNS}


def run(bench: Bench) -> None:
    rows, growths = [], []
    for mpi in bench.mpis:
        timings = measure(bench, mpi)
        for pattern, (on, off) in timings.items():
            ratio = at_most(on.ratio, pattern.target) if pattern.target else f"{on.ratio:.2f}"
            rows.append([mpi.name, pattern.title, f"{on.plain:.2f}", f"{on.checked:.2f}", ratio,
                         f"{pattern.target or ''}", f"{off.ratio:.2f}"])
        many, few = timings[MANY][0], timings[FEW][0]
        growths.append([mpi.name, f"{many.plain / few.plain:.2f}",
                        at_most(many.checked / few.checked, MAX_GROWTH)])
    print_table("Cost of checking", ["MPI", "Pattern", "Plain, us", "Checked, us", "Ratio",
                                     "At most", "Ratio, checks off"], rows)
    print_table("Time a request with 100,000 pending, over that with 1,000",
                ["MPI", "Plain", f"Checked, at most {MAX_GROWTH}"], growths)
