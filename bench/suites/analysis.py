"""How fast traces with changing arguments are analysed, beside otf2-print merely reading them.

The other tables are for the last hundredth of a run, for ten times the calls, and for blocks of ten
times the size.
"""

import json
import shutil
from functools import partial
from pathlib import Path

from loops import compile_loops
from measure import Bench, Sample, Variant, best, execute
from table import at_most, print_table

ROUNDS = 3
RANKS = 2
CALLS = 5_000_000  # of the smaller traces
CALLS_PER_ITERATION = {"halo": 5, "changing": 2, "faces": 25}
MAX_SHARE_OF_READING = {"functions": 0.2, "summary": 0.33, "waits": 0.33}
MAX_SUMMARIES_PER_REPORT = 2
MAX_GROWTH = 12  # of the time
MAX_MEMORY_GROWTH = 1.5


def record(bench: Bench, loop: str, calls: int, block_size: str = "128KB") -> Path:
    """A trace of that loop with this many calls in all."""
    mpi = bench.mpis[0]
    folder = bench.scratch / f"{loop}-{calls}-{block_size}"
    if not folder.exists():
        folder.mkdir()
        iterations = calls // RANKS // CALLS_PER_ITERATION[loop]
        bench.job(mpi, RANKS, bench.preloading("VT", VT_MEM_BLOCKSIZE=block_size),
                  [compile_loops(bench, mpi), loop, iterations], folder)
    return folder / "loops.stf"


def record_halo(bench: Bench, calls: int) -> Path:
    return record(bench, "halo", calls)


def time_commands(bench: Bench, trace: Path, **more: list[str | Path]) -> dict[str, Sample]:
    veritrace = bench.prefix / "bin/veritrace"
    commands = {name: [veritrace, name, trace] for name in [*MAX_SHARE_OF_READING, "report"]} | more
    runs = {name: partial(bench.job, None, 1, Variant("plain"), command)
            for name, command in commands.items()}
    return {name: best(samples) for name, samples in bench.interleave(runs, ROUNDS).items()}


def compare_with_reading(bench: Bench, loop: str, calls: int) -> dict[str, Sample]:
    trace = record(bench, loop, calls)
    execute([bench.prefix / "bin/veritrace", "export", "--to", "otf2", "-o", "otf2", trace],
            trace.parent)
    times = time_commands(bench, trace,
                          read=["otf2-print", "--silent", trace.parent / "otf2/loops.otf2"])
    limits = [(name, "read", limit) for name, limit in MAX_SHARE_OF_READING.items()]
    rows = [[name, f"{times[name].seconds:.2f}", f"{times[name].cpu_seconds:.2f}",
             "`otf2-print`" if base == "read" else base,
             at_most(times[name].seconds / times[base].seconds, limit), f"{limit}"]
            for name, base, limit in [*limits, ("report", "summary", MAX_SUMMARIES_PER_REPORT)]]
    print_table(f"{calls:,} calls of `{loop}`, which `otf2-print` reads in "
                f"{times['read'].seconds:.2f} s",
                ["Command", "Seconds", "CPU seconds", "Beside", "Ratio", "At most"], rows)
    return times


def compare_with_whole(bench: Bench, trace: Path) -> None:
    veritrace = bench.prefix / "bin/veritrace"
    facts = json.loads(execute([veritrace, "summary", "--format", "json", trace], trace.parent))
    start = 0.99 * next(fact["seconds"] for fact in facts if fact["name"] == "duration")
    runs = {(name, is_late): partial(bench.job, None, 1, Variant("plain"),
                                     [veritrace, name, trace, f"--start={start * is_late:.9f}"])
            for name in ("functions", "messages", "summary") for is_late in (False, True)}
    times = {key: best(samples).seconds for key, samples in bench.interleave(runs, ROUNDS).items()}
    print_table("The last hundredth of the run with `--start`, beside the whole",
                ["Command", "Seconds", "Ratio"],
                [[name, f"{seconds:.2f}", f"{seconds / times[name, False]:.2f}"]
                 for (name, is_late), seconds in times.items() if is_late])


def run(bench: Bench) -> None:
    if not shutil.which("otf2-print"):
        print("\nSkipping analysis: it needs otf2-print.")
        return
    calls = CALLS // (5 if bench.quick else 1)
    compare_with_reading(bench, "faces", calls)
    base = compare_with_reading(bench, "changing", calls)
    long = time_commands(bench, record(bench, "changing", 10 * calls))
    compare_with_whole(bench, record(bench, "changing", 10 * calls))
    blocks = time_commands(bench, record(bench, "changing", calls, "1280KB"))
    rows = [[name, at_most(many.seconds / base[name].seconds, MAX_GROWTH, digits=1),
             f"{many.peak_bytes / 1e6:.0f}",
             at_most(many.peak_bytes / base[name].peak_bytes, MAX_MEMORY_GROWTH),
             at_most(blocks[name].seconds / base[name].seconds, MAX_GROWTH, digits=1)]
            for name, many in long.items()]
    print_table(f"Ten times as much: at most {MAX_GROWTH} times the time, and "
                f"{MAX_MEMORY_GROWTH} times the memory",
                ["Command", "Calls: time", "MB", "Calls: memory", "Block size: time"], rows)
