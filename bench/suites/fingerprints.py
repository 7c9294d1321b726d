"""What fingerprints add to LAMMPS and to large messages, and `diverge` beside `summary`."""

from functools import partial
from statistics import median

from loops import LARGE_LOOPS, compile_loops
from measure import Bench, Variant, best
from suites.lammps import DEBIANS_MPI, RANKS, loop_seconds, melt_command
from table import at_most, print_table

ROUNDS = 9
MAX_LAMMPS = 1.03
MAX_LARGE = 1.5
MAX_SUMMARIES = 2
STEPS = 500_000  # of the trace that is analysed


def run(bench: Bench) -> None:
    variant = bench.preloading("VT", VT_FINGERPRINTS="on")
    rows = []
    if command := melt_command(bench):
        jobs = bench.interleave({way.name: partial(bench.job, DEBIANS_MPI, RANKS, way, command)
                                 for way in [Variant("plain"), variant]}, ROUNDS)
        plain, hashed = (min(map(loop_seconds, runs)) for runs in jobs.values())
        rows.append(["LAMMPS melt", "no tool", at_most(hashed / plain, MAX_LAMMPS),
                     f"{MAX_LAMMPS}"])
    for mpi in bench.mpis:
        loops = compile_loops(bench, mpi)
        for loop, runs in bench.interleave(
                {loop: partial(bench.job, mpi, RANKS, variant, [loops, loop.name, loop.iterations])
                 for loop in LARGE_LOOPS}, ROUNDS).items():
            ratio = median(sample.figure("ratio") for sample in runs)
            rows.append([f"{loop.title}, {mpi.name}", "no tool", at_most(ratio, MAX_LARGE),
                         f"{MAX_LARGE}"])

    traces = [bench.scratch / name / "loops.stf" for name in ("first", "second")]
    for trace in traces:
        trace.parent.mkdir()
        bench.job(mpi, RANKS, variant, [loops, "changing", STEPS // (10 if bench.quick else 1)],
                  trace.parent)
    veritrace = bench.prefix / "bin/veritrace"
    # What `diverge` finds is not at issue, and it reads both traces to their ends either way.
    found_or_not = Variant("plain", wrapper=["sh", "-c", '"$@" || [ $? = 3 ]', "sh"])
    commands = {"summary": ["summary", str(traces[0])], "diverge": ["diverge", *map(str, traces)],
                "diverge --nan": ["diverge", "--nan", str(traces[0])]}
    seconds = {name: best(runs).seconds for name, runs in bench.interleave(
        {name: partial(bench.job, None, 1, found_or_not, [veritrace, *words])
         for name, words in commands.items()}, ROUNDS).items()}
    rows += [[f"`{name}`", "`summary`", at_most(seconds[name] / seconds["summary"], MAX_SUMMARIES),
              f"{MAX_SUMMARIES}"] for name in list(commands)[1:]]
    print_table("Fingerprints", ["Run", "Beside", "Ratio", "At most"], rows)
