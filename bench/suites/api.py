"""What a region costs, beside the cheapest traced MPI call, a send to MPI_PROC_NULL.

One program, linked with libVTnull, runs without and with libVT preloaded. The loops are long
enough that flushing and compression count.
"""

from functools import partial

from measure import Bench, BenchError, Variant
from mpis import Mpi
from table import at_most, print_table

ROUNDS = 15
ITERATIONS = 4_000_000
LOOPS = {"send": "MPI_Send to MPI_PROC_NULL", "region": "VT_begin and VT_end",
         "define": "VT_funcdef of a known name"}


def measure(bench: Bench, mpi: Mpi) -> dict[tuple[str, str], float]:
    lib = bench.prefix / "lib"
    program = bench.compile(mpi, "regions.c", f"-I{bench.prefix}/include", f"-L{lib}", "-lVTnull",
                            f"-Wl,-rpath,{lib}")
    iterations = ITERATIONS // (4 if bench.quick else 1)
    runs = {(loop, variant.name): partial(bench.job, mpi, 1, variant, [program, loop, iterations])
            for loop in LOOPS for variant in (Variant("libVTnull"), bench.preloading("VT"))}
    samples = bench.interleave(runs, ROUNDS)
    if samples["region", "libVT"][0].disk_bytes <= samples["define", "libVT"][0].disk_bytes:
        raise BenchError(f"no region was recorded under {mpi.name}")
    return {key: min(sample.figure("nanoseconds") for sample in taken)
            for key, taken in samples.items()}


def run(bench: Bench) -> None:
    figures, targets = [], []
    for mpi in bench.mpis:
        costs = measure(bench, mpi)
        added = {loop: costs[loop, "libVT"] - costs[loop, "libVTnull"] for loop in LOOPS}
        figures += [[mpi.name, text, f"{costs[loop, 'libVTnull']:.1f}",
                     f"{costs[loop, 'libVT']:.1f}"] for loop, text in LOOPS.items()]
        targets.append([mpi.name, at_most(costs["region", "libVT"] / costs["send", "libVT"], 1),
                        f"{added['region'] / added['send']:.2f}"])
    print_table("Cost of the API", ["MPI", "Loop", "ns with libVTnull", "ns with libVT"], figures)
    print_table("A region against a traced MPI call",
                ["MPI", "Ratio of their times, at most 1", "Ratio of what tracing adds"], targets)
