"""What sampling the CPU adds to a traced run of LAMMPS's melt example."""

import re
import shutil
from functools import partial

from measure import Bench, BenchError, best
from suites.lammps import DEBIANS_MPI, EXAMPLE, RANKS, loop_seconds
from table import print_table

ROUNDS = 9
PERIODS = ["10ms", "1ms"]


def run(bench: Bench) -> None:
    if not (EXAMPLE.exists() and shutil.which("lmp") and DEBIANS_MPI in bench.mpis):
        print("\nSkipping samples: it needs Open MPI and Debian's lammps and lammps-examples.")
        return
    script = bench.scratch / "in.samples"
    text = EXAMPLE.read_text().replace("0 10 0 10 0 10", "0 20 0 20 0 20")
    steps = 50 if bench.quick else 250
    script.write_text(re.sub(r"^run\s.*", f"run {steps}", text, flags=re.MULTILINE))

    variants = [bench.preloading("VT", "traced"),
                *(bench.preloading("VT", f"sampled every {period}", VT_SAMPLE="on",
                                   VT_SAMPLE_PERIOD=period) for period in PERIODS)]
    command = ["lmp", "-log", "none", "-in", str(script)]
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
    print_table(f"Sampling LAMMPS melt, 32,000 atoms, {steps} steps, {RANKS} ranks",
                ["Run", "Steps, s", "Added %", "Added MB a rank", "Trace, kB"], rows)
