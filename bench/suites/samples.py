"""What sampling the CPU adds to a traced run of LAMMPS's melt example."""

from functools import partial

from measure import Bench, BenchError, best
from suites.lammps import DEBIANS_MPI, RANKS, loop_seconds, melt_command, melt_steps
from table import print_table

ROUNDS = 9
PERIODS = ["10ms", "1ms"]


def run(bench: Bench) -> None:
    command = melt_command(bench)
    if not command:
        return
    variants = [bench.preloading("VT", "traced"),
                *(bench.preloading("VT", f"sampled every {period}", VT_SAMPLE="on",
                                   VT_SAMPLE_PERIOD=period) for period in PERIODS)]
    jobs = bench.interleave(
        {variant.name: partial(bench.job, DEBIANS_MPI, RANKS, variant, command)
         for variant in variants}, ROUNDS)

    traced = min(map(loop_seconds, jobs["traced"]))
    rows = []
    for name, runs in jobs.items():
        if "no samples are taken" in runs[0].output:
            raise BenchError(f"sampling does not work here:\n{runs[0].output}")
        seconds = min(map(loop_seconds, runs))
        rows.append([name, f"{seconds:.3f}", f"{(seconds / traced - 1) * 100:.1f}",
                     f"{(best(runs).peak_bytes - best(jobs['traced']).peak_bytes) / 1e6:.1f}",
                     f"{best(runs).disk_bytes / 1e3:.0f}"])
    print_table(f"Sampling LAMMPS melt, 32,000 atoms, {melt_steps(bench)} steps, {RANKS} ranks",
                ["Run", "Steps, s", "Added %", "Added MB a rank", "Trace, kB"], rows)
