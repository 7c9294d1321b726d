"""What an NVTX range and a throttled function cost, each beside its peer in the same run."""

import re
from functools import partial

from measure import ROOT, Bench, BenchError, Variant
from mpis import Mpi
from table import at_most, print_table

ROUNDS = 15
MAX_CALLS_PER_RANGE = 2
MAX_SHARE_OF_EMPTY_HOOKS = 1.5
ITERATIONS = {"send": 2_000_000, "range": 2_000_000, "function": 50_000_000}


def nvtx_flags() -> list[str]:
    """For the headers that the build used; empty if it had none."""
    for makefile in sorted((ROOT / "build").glob("*/Makefile")):
        found = re.search(r"^NVTX_CPPFLAGS = -idirafter (.+)$", makefile.read_text(), re.MULTILINE)
        if found:
            return ["-DWITH_NVTX", "-isystem", found[1], "-ldl"]
    return []


def measure(bench: Bench, mpi: Mpi) -> dict[tuple[str, bool], float]:
    """The best time of an iteration, by loop and by whether it was traced."""
    programs = {"function": bench.compile(mpi, "ranges.c", "-finstrument-functions")}
    if nvtx_flags():
        programs |= dict.fromkeys(["send", "range"], bench.compile(mpi, "ranges.c", *nvtx_flags()))
    runs = {(loop, traced): partial(bench.job, mpi, 1,
                                    bench.preloading("VT") if traced else Variant("no tool"),
                                    [program, loop, ITERATIONS[loop] // (4 if bench.quick else 1)])
            for loop, program in programs.items() for traced in (False, True)}
    samples = bench.interleave(runs, ROUNDS)
    if ("range", True) in samples and samples["range", True][0].disk_bytes < 100_000:
        raise BenchError("the ranges were not recorded")
    return {key: min(sample.figure("ns") for sample in values) for key, values in samples.items()}


def run(bench: Bench) -> None:
    ranges, functions = [], []
    for mpi in bench.mpis:
        times = measure(bench, mpi)
        empty, throttled = times["function", False], times["function", True]
        functions.append([mpi.name, f"{empty:.1f}", f"{throttled:.1f}",
                          at_most(throttled / empty, MAX_SHARE_OF_EMPTY_HOOKS)])
        if ("range", True) not in times:
            ranges.append([mpi.name, "", "", "not measured: no NVTX headers"])
            continue
        call, pair = (times[loop, True] - times[loop, False] for loop in ("send", "range"))
        ranges.append([mpi.name, f"{call:.0f}", f"{pair:.0f}",
                       at_most(pair / call, MAX_CALLS_PER_RANGE)])
    print_table("Cost of an NVTX range",
                ["MPI", "Added ns, MPI call", "Added ns, push and pop",
                 f"Ratio, at most {MAX_CALLS_PER_RANGE}"], ranges)
    print_table("Cost of a throttled function",
                ["MPI", "ns a call, empty hooks", "ns a call, throttled",
                 f"Ratio, at most {MAX_SHARE_OF_EMPTY_HOOKS}"], functions)
