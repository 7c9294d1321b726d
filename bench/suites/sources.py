"""What an event of OpenMP, OpenSHMEM, a system call or a library call costs, beside an MPI call."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from measure import ROOT, Bench, BenchError, Sample, Variant, execute
from mpis import Mpi
from table import at_most, print_table

ROUNDS = 7
MAX_CALLS_PER_EVENT = 2
CLANG = ["env", "OMPI_CC=clang", "MPICH_CC=clang"]


@dataclass(frozen=True)
class Case:
    title: str
    build: str
    loop: str
    events: int = 1  # in one iteration, on one thread
    settings: dict[str, str] = field(default_factory=dict)
    wrapper: tuple[str, ...] = ()
    iterations: int = 400_000


CALL = Case("MPI call", "gcc", "send")
ALL_CORES = ("taskset", "--cpu-list", "0,1")
CASES = [
    *(case for build, runtime in (("gcc", "libgomp"), ("clang", "libomp")) for case in (
        Case(f"{runtime}: task", build, "task"),
        Case(f"{runtime}: region of one thread", build, "alone"),
        Case(f"{runtime}: region of two threads", build, "team", 2, wrapper=ALL_CORES,
             iterations=20_000))),
    Case("OpenSHMEM put", "shmem", "put",
         wrapper=("env", "OMPI_MCA_osc=^rdma", "UCX_TLS=self,sm")),
    Case("System call", "gcc", "read", settings={"VT_ACTIVITY": "SYSTEM on"}),
    Case("Library call", "blas", "library", settings={"VT_LIBRARY": "blas"}),
    Case("System call, off", "gcc", "read"),
    Case("Library call, off", "blas", "library"),
]


def build(bench: Bench, mpi: Mpi) -> dict[str, Path]:
    """The programs that this machine has the libraries for."""
    mpicc = mpi.command("mpicc")
    commands = {"gcc": [mpicc, "-fopenmp"], "clang": [*CLANG, mpicc, "-fopenmp"],
                "blas": [mpicc, "-DWITH_BLAS", "-Wl,--no-as-needed", "-l:libblas.so.3"]}
    if mpi.name == "openmpi" and shutil.which("oshcc"):
        commands["shmem"] = ["oshcc", "-DWITH_SHMEM"]
    programs = {}
    for name, command in commands.items():
        output = bench.scratch / f"sources-{name}-{mpi.name}"
        try:
            execute([*command, "-O2", "-g", "-o", output, ROOT / "bench/programs/sources.c"],
                    bench.scratch)
            programs[name] = output
        except BenchError:
            if name == "gcc":
                raise
    return programs


def measure(bench: Bench, mpi: Mpi) -> dict[str, float]:
    """The nanoseconds that tracing adds to an event, by the title of its case."""
    programs = build(bench, mpi)
    cases = [case for case in (CALL, *CASES) if case.build in programs]
    runs: dict[tuple[str, bool], Callable[[], Sample]] = {
        (case.title, traced): partial(
            bench.job, mpi, 1,
            bench.preloading("VT", **case.settings) if traced else Variant("no tool"),
            [*case.wrapper, programs[case.build], case.loop,
             case.iterations // (4 if bench.quick else 1)])
        for case in cases for traced in (False, True)}
    samples = bench.interleave(runs, ROUNDS)
    for case in cases:
        if not case.title.endswith("off") and samples[case.title, True][0].disk_bytes < 10_000:
            raise BenchError(f"not recorded: {case.title}")
    times = {key: min(sample.figure("ns") for sample in values) for key, values in samples.items()}
    return {case.title: (times[case.title, True] - times[case.title, False]) / case.events
            for case in cases}


def run(bench: Bench) -> None:
    rows = []
    for mpi in bench.mpis:
        added = measure(bench, mpi)
        call = added[CALL.title]
        rows.append([mpi.name, CALL.title, f"{call:.0f}", ""])
        for case in CASES:
            time = added.get(case.title)
            rows.append([mpi.name, case.title, "", "not measured: it cannot be built"]
                        if time is None else
                        [mpi.name, case.title, f"{time:.0f}",
                         at_most(time / call, MAX_CALLS_PER_EVENT)])
    print_table("Cost of an event of other sources",
                ["MPI", "Event", "Added ns", f"In MPI calls, at most {MAX_CALLS_PER_EVENT}"], rows)
