"""What tracing adds to an MPI call, beside a minimal wrapper and EZTrace.

A run is timed from the start of its loop until its last rank has exited, so flushing, compression
and MPI_Finalize all count. The turns that bypass the tool are subtracted, and so is a run with no
iterations, whose fixed cost is shown apart.
"""

import shutil
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

from measure import Bench, BenchError, Sample, Variant, quartiles
from mpis import Mpi
from table import at_most, print_table

ROUNDS = 9
MAX_SHARE_OF_EZTRACE = 1 / 6
MAX_BYTES_PER_CALL = 2
MAX_EXTRA_MEGABYTES = 8


@dataclass(frozen=True)
class Loop:
    name: str
    ranks: int
    calls_per_iteration: int
    calls: int  # per rank


LOOPS = [Loop("null", 1, 1, 1_000_000), Loop("pingpong", 2, 2, 400_000),
         Loop("halo", 2, 5, 500_000)]


@dataclass(frozen=True)
class Cost:
    """Times and memory are per rank."""

    plain_nanoseconds: float  # a call that bypasses the tool
    nanoseconds: float  # added to a call
    spread_nanoseconds: float  # between the quartiles of the rounds
    fixed_milliseconds: float
    disk_bytes: float  # a call
    megabytes: float

    def over(self, plain: "Cost") -> "Cost":
        return replace(self, fixed_milliseconds=self.fixed_milliseconds - plain.fixed_milliseconds,
                       megabytes=self.megabytes - plain.megabytes)


def cost_of(full: list[Sample], empty: list[Sample], calls: int, ranks: int) -> Cost:
    fixed = median(sample.seconds for sample in empty)
    plain = [sample.figure("plain") for sample in full]
    added = [(sample.seconds - fixed - 2 * bypassed) / calls * 1e9
             for sample, bypassed in zip(full, plain)]
    low, high = quartiles(added)
    return Cost(median(plain) / calls * 1e9, median(added), high - low, fixed * 1e3,
                max(sample.disk_bytes for sample in full) / (calls * ranks),
                max(sample.peak_bytes for sample in full) / 1e6)


def variants_for(bench: Bench, mpi: Mpi) -> list[Variant]:
    floor = bench.compile(mpi, "floor.c", "-shared", "-fPIC")
    variants = [Variant("no tool"), Variant("floor", {"LD_PRELOAD": floor})]
    if shutil.which("eztrace"):
        variants.append(Variant("EZTrace", wrapper=["eztrace", "-t", mpi.name]))
    return [*variants, bench.preloading("VT", "VeriTrace")]


def measure(bench: Bench, mpi: Mpi) -> dict[Loop, dict[str, Cost]]:
    program = bench.compile(mpi, "loops.c")
    variants = variants_for(bench, mpi)
    calls = {loop: loop.calls // (4 if bench.quick else 1) for loop in LOOPS}
    runs = {}
    for loop in LOOPS:
        for variant in variants:
            job = partial(bench.job, mpi, loop.ranks, variant)
            iterations = calls[loop] // loop.calls_per_iteration
            runs[loop.name, variant.name] = partial(job, [program, loop.name, iterations])
            runs[f"empty {loop.ranks}", variant.name] = partial(job, [program, loop.name, 0])
    samples = bench.interleave(runs, ROUNDS)
    return {loop: {variant.name: cost_of(samples[loop.name, variant.name],
                                         samples[f"empty {loop.ranks}", variant.name],
                                         calls[loop], loop.ranks) for variant in variants}
            for loop in LOOPS}


def verdicts(added: dict[str, Cost]) -> list[str]:
    ours, peer = added["VeriTrace"], added.get("EZTrace")
    share = "not measured"
    if peer and peer.nanoseconds > 0:
        share = at_most(ours.nanoseconds / peer.nanoseconds, MAX_SHARE_OF_EZTRACE)
    return [share, at_most(ours.disk_bytes, MAX_BYTES_PER_CALL),
            at_most(ours.megabytes, MAX_EXTRA_MEGABYTES, digits=1)]


def run(bench: Bench) -> None:
    figures, targets = [], []
    for mpi in bench.mpis:
        for loop, costs in measure(bench, mpi).items():
            added = {tool: cost.over(costs["no tool"]) for tool, cost in costs.items()}
            for tool, cost in added.items():
                if tool in ("EZTrace", "VeriTrace") and cost.disk_bytes == 0:
                    raise BenchError(f"{tool} wrote no trace under {mpi.name}")
                figures.append([mpi.name, loop.name, tool, f"{cost.plain_nanoseconds:.0f}",
                                f"{cost.nanoseconds:.0f}", f"{cost.spread_nanoseconds:.0f}",
                                f"{cost.fixed_milliseconds:.0f}",
                                f"{cost.disk_bytes:.2f}", f"{cost.megabytes:.1f}"])
            targets.append([mpi.name, loop.name, *verdicts(added)])
    print_table("Cost of tracing",
                ["MPI", "Loop", "Tool", "Plain ns", "Added ns", "Spread",
                 "Added ms at exit", "Bytes a call", "Added MB a rank"], figures)
    print_table("VeriTrace against its targets",
                ["MPI", "Loop",
                 f"Share of EZTrace's added time, at most {MAX_SHARE_OF_EZTRACE:.3f}",
                 f"Bytes a call, at most {MAX_BYTES_PER_CALL}",
                 f"MB a rank, at most {MAX_EXTRA_MEGABYTES}"], targets)
