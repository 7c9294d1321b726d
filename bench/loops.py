"""The loops of bench/programs/loops, one row each, for the suites that time them."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from measure import COMPILER_FLAGS, ROOT, Bench, execute
from mpis import Mpi


@dataclass(frozen=True)
class Loop:
    """The program runs it as `loops NAME ITERATIONS`, and prints the lines `plain` and `tool`
    (seconds without and with the tool), `first_plain` and `first_tool` (their first turns),
    `ratio`, `plain_calls` and `tool_calls` (of all ranks)."""

    name: str
    title: str
    iterations: int  # of a full run of the tracing suite
    ranks: int = 2
    repeats_arguments: bool = False
    only_polls: bool = False
    fortran: bool = False
    eztrace_omits: str = ""  # the calls of a step that the traces of EZTrace 2.0 lack
    turn: int = 1000  # its steps, as in the program


LOOPS = [
    Loop("null", "Send to `MPI_PROC_NULL`", 600_000, ranks=1, repeats_arguments=True),
    Loop("pingpong", "8-byte ping-pong", 120_000, repeats_arguments=True),
    Loop("halo", "Nonblocking halo", 80_000, repeats_arguments=True),
    Loop("changing", "Ping-pong with changing tags, counts and buffers", 100_000),
    Loop("faces", "Six faces with changing counts", 16_000, eztrace_omits="`MPI_Get_count`"),
    Loop("deep", "Many paths under a deep stack", 40_000),
    Loop("test", "`MPI_Test` between pieces of work", 50_000),
    Loop("collectives", "Collectives with changing counts and roots", 30_000),
    Loop("subarrays", "Subarray types", 25_000),
    Loop("newtypes", "A new vector type for each message", 70_000,
         eztrace_omits="All but `MPI_Sendrecv`"),
    Loop("persistent", "Persistent requests", 20_000),
    Loop("onesided", "Get, put, accumulate and flush", 60_000,
         eztrace_omits="`MPI_Accumulate` and the flushes"),
    Loop("fortran", "Halo and sum with `use mpi`", 40_000, fortran=True),
    Loop("f08", "Halo and sum with `use mpi_f08`", 40_000, fortran=True,
         eztrace_omits="All under Open MPI, `MPI_Waitall` under MPICH"),
    Loop("polls", "Failed polls and `MPI_Wtime`", 400_000, ranks=1, only_polls=True,
         eztrace_omits="`MPI_Wtime`"),
]

# These are not for the tracing suite.
LARGE_LOOPS = [Loop("largepingpong", "1 MiB ping-pong", 800, turn=20),
               Loop("largesum", "1 MiB allreduce", 800, turn=20)]
PENDING_LOOPS = [Loop("fewpending", "1,000 pending receives", 200, turn=10),
                 Loop("manypending", "100,000 pending receives", 4, turn=1)]


def chosen_loops(bench: Bench, more: Sequence[Loop] = ()) -> list[Loop]:
    """Those that --loop names, or else all."""
    return [loop for loop in [*LOOPS, *more] if loop.name in bench.loops or not bench.loops]


def compile_loops(bench: Bench, mpi: Mpi) -> Path:
    sources = ROOT / "bench/programs/loops"
    folder = Path(tempfile.mkdtemp(dir=bench.scratch))
    execute([mpi.command("mpicc"), *COMPILER_FLAGS, "-c", *sorted(sources.glob("*.c"))], folder)
    execute([mpi.command("mpifort"), "-O2", "-g", "-o", "loops", *sorted(folder.glob("*.o")),
             sources / "fortran.f90"], folder)
    return folder / "loops"
