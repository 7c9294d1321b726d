"""What it costs a job that `veritrace status` can ask it, and what one question costs.

The figures are the CPU time of VeriTrace's thread in a rank; the program's own calls do nothing
for `status`. That thread also records USAGE, most often in a run's first seconds, so the limit is
for a run without that.
"""

import shlex
from functools import partial
from statistics import median

from measure import Bench, BenchError
from mpis import Mpi
from table import at_most, print_table

ROUNDS = 3
MOST_PERCENT, MOST_SECONDS = 0.1, 5


def row_for(bench: Bench, mpi: Mpi) -> list[str]:
    question = shlex.join([str(bench.prefix / "bin/veritrace"), "status", "idle.stf"])
    command = [bench.compile(mpi, "idle.c"), 2 if bench.quick else 10, question]
    variants = [bench.preloading("VT", "alone", VT_USAGE="off"), bench.preloading("VT", "default")]
    runs = bench.interleave(
        {each.name: partial(bench.job, mpi, 2, each, command) for each in variants}, ROUNDS)
    samples = runs["alone"]
    with_usage = median(sample.figure("unasked") for sample in runs["default"])
    if any("blocked in a system call at idle.c:" not in sample.output for sample in samples):
        raise BenchError(f"the job gave no stack under {mpi.name}:\n{samples[0].output}")
    unasked, asked, answer = (median(sample.figure(label) for sample in samples)
                              for label in ("unasked", "asked", "answer"))
    return [mpi.name, at_most(100 * unasked, MOST_PERCENT, 3), f"{100 * with_usage:.3f}",
            f"{asked * 1e3:.1f}", at_most(answer, MOST_SECONDS)]


def run(bench: Bench) -> None:
    print_table("Asking a running job",
                ["MPI", f"Unasked, % of a core, at most {MOST_PERCENT}", "With USAGE",
                 "CPU ms for a question", f"Seconds to the answer, at most {MOST_SECONDS}"],
                [row_for(bench, mpi) for mpi in bench.mpis])
