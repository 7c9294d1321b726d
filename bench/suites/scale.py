"""Generated traces: ten times the ranks, pending wildcard receives or open ranges, and --parallel.

It compares CPU times, so that eight processes need no eight cores. With --quick the runs are so
short that starting MPI and opening the trace spoil the shares of --parallel.
"""

import importlib
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from measure import ROOT, Bench, Sample, Variant
from table import at_most, print_table

ROUNDS = 1
RANKS, STEPS = 16_384, 50
PENDING = 200_000
COMMANDS = ["summary", "waits", "report"]
MAX_GROWTH = 12
PROCESSES, MAX_SHARE = 8, 0.2
ROLE_RANGES = 1


def new_trace(ranks: int) -> Any:
    """The tests' writer of traces."""
    sys.path.append(str(ROOT / "tests/analyzer"))
    return importlib.import_module("planted").Trace(
        ranks, hosts=[f"node{rank // 128}" for rank in range(ranks)])


def halo(ranks: int, steps: int) -> Any:
    """As in tests/scale/test_large_trace.py."""
    trace = new_trace(ranks)
    for rank, process in enumerate(trace):
        for at in range(1, 10 * steps, 10):
            receive = process.irecv(at, source=(rank - 1) % ranks, line=10)
            send = process.isend(at, to=(rank + 1) % ranks, line=11)
            process.wait(at, at + 1, receive, send, line=12, name="MPI_Waitall")
            process.collective("Allreduce", at + (6 if rank == 1234 else 2), at + 7, line=13)
    return trace


def wildcards(count: int) -> Any:
    """All are posted first, and completed from the last to the first."""
    trace = new_trace(2)
    receives = [trace[0].irecv(1 + i, source=1, tag=i, wildcard=True) for i in range(count)]
    for i in range(count):
        at = count + 1 + 2 * i
        trace[1].send(at, at + 1, to=0, tag=count - 1 - i)
        trace[0].wait(at, at + 1, receives[-1 - i])
    return trace


def open_ranges(count: int) -> Any:
    """All start first, and end from the first to the last."""
    trace = new_trace(1)
    track = trace[0].thread(role=ROLE_RANGES)
    for lane in range(count):
        track.push("request", 1 + lane, lane=lane)
    for lane in range(count):
        track.pop(1 + count + lane, lane=lane)
    return trace


def cheapest(bench: Bench, trace: Path, command: str, processes: int = 0) -> Sample:
    """Without `processes`, there is no launcher."""
    words = [bench.prefix / "bin/veritrace", command, trace, *["--parallel"] * (processes > 0)]
    job = partial(bench.job, bench.mpis[0] if processes else None, processes or 1,
                  Variant("plain"), words)
    return min(bench.interleave({0: job}, ROUNDS)[0], key=lambda sample: sample.cpu_seconds)


def run(bench: Bench) -> None:
    makers: dict[str, Callable[[int], Any]] = {
        "Ranks": partial(halo, steps=STEPS // (10 if bench.quick else 1)),
        "Wildcard receives": wildcards, "Open ranges": open_ranges}

    @cache
    def trace_of(name: str, count: int) -> Path:
        path = Path(tempfile.mkdtemp(dir=bench.scratch)) / "generated.stf"
        makers[name](count).write(path, file_per_rank=True)
        return path

    rows = []
    for name in makers:
        count = RANKS if name == "Ranks" else PENDING // (4 if bench.quick else 1)
        few, many = trace_of(name, count // 10), trace_of(name, count)
        rows.append([name, f"{count:,}"] + [
            at_most(cheapest(bench, many, command).cpu_seconds
                    / cheapest(bench, few, command).cpu_seconds, MAX_GROWTH, digits=1)
            for command in COMMANDS])
    print_table(f"CPU time beside that for a tenth, at most {MAX_GROWTH}",
                ["What", "How many", *COMMANDS], rows)

    rows = []
    for command in COMMANDS:
        one, all_of = (cheapest(bench, trace_of("Ranks", RANKS), command, processes)
                       for processes in (1, PROCESSES))
        rows.append([command, f"{one.cpu_seconds:.1f}",
                     at_most(all_of.cpu_seconds / one.cpu_seconds, MAX_SHARE),
                     f"{one.peak_bytes / 1e6:.0f}",
                     at_most(all_of.peak_bytes / one.peak_bytes, MAX_SHARE)])
    print_table(f"{RANKS:,} ranks: the busiest of {PROCESSES} processes beside one, at most "
                f"{MAX_SHARE}", ["Command", "CPU seconds of one", "Share", "MB of one", "Share"],
                rows)
