"""What the suites share: building programs, running metered jobs, and interleaving them."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from mpis import ROOT, Mpi

__all__ = ["ROOT", "Bench", "BenchError", "Sample", "Variant", "best", "quartiles"]

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
Words = Sequence[str | Path | int]

JOB_TIMEOUT_SECONDS = 600
COMPILER_FLAGS = ["-O2", "-g", "-Wall", "-Wextra", "-Werror"]


class BenchError(Exception):
    """A step failed, so its figures would mean nothing."""


@dataclass(frozen=True)
class Variant:
    """A way to run a program: with these variables, and behind this command."""

    name: str
    env: Mapping[str, str | Path] = field(default_factory=dict)
    wrapper: Words = ()


@dataclass(frozen=True)
class Sample:
    """One job. `seconds` ends when its last rank has exited. It starts when the first rank
    started or, if the program prints `start <CLOCK_MONOTONIC seconds>`, at that time."""

    seconds: float
    peak_bytes: int  # resident, of the largest rank
    disk_bytes: int  # of all that the job left in its folder
    output: str
    cpu_seconds: float  # of the busiest rank

    def figure(self, label: str) -> float:
        """The number that follows `label` at the start of a line of the output."""
        found = re.search(rf"^{re.escape(label)} ([\d.]+)(?!\S)", self.output, re.MULTILINE)
        if not found:
            raise BenchError(f"the program printed no '{label}':\n{self.output}")
        return float(found[1])


def best(samples: Sequence[Sample]) -> Sample:
    return min(samples, key=lambda sample: sample.seconds)


def quartiles(values: Sequence[float]) -> tuple[float, float]:
    """The lower and the upper one."""
    ordered, quarter = sorted(values), len(values) // 4
    return ordered[quarter], ordered[-1 - quarter]


def execute(command: Words, folder: Path) -> str:
    """Runs a command that must succeed, and returns its output."""
    words = ["timeout", "--foreground", str(JOB_TIMEOUT_SECONDS), *map(str, command)]
    env = {name: value for name, value in os.environ.items() if not name.startswith("VT_")}
    done = subprocess.run(words, cwd=folder, env=env, stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if done.returncode != 0:
        raise BenchError(f"status {done.returncode} from {' '.join(words[3:])}\n{done.stdout}")
    return done.stdout


@dataclass
class Bench:
    prefix: Path
    scratch: Path  # removed at the end
    mpis: list[Mpi]
    quick: bool
    rounds: int | None
    loops: Sequence[str] = ()  # the names of those to run; none means all

    def preloading(self, library: str, name: str = "", **env: str) -> Variant:
        """The variant that preloads one of our libraries ("VT", "VTmc")."""
        path = self.prefix / "lib" / f"lib{library}.so"
        if not path.exists():
            raise BenchError(f"{path} is missing")
        return Variant(name or f"lib{library}", {"LD_PRELOAD": path, **env})

    def compile(self, mpi: Mpi | None, source: str, *flags: str | Path) -> Path:
        """Builds bench/programs/SOURCE with that MPI's compiler, or with cc."""
        output = Path(tempfile.mkdtemp(dir=self.scratch)) / Path(source).stem
        compiler = mpi.command("mpicc") if mpi else "cc"
        execute([compiler, *COMPILER_FLAGS, "-o", output, ROOT / "bench/programs" / source,
                 *flags], self.scratch)
        return output

    @cached_property
    def meter(self) -> Path:
        return self.compile(None, "meter.c")

    def job(self, mpi: Mpi | None, ranks: int, variant: Variant, command: Words,
            folder: Path | None = None) -> Sample:
        """Runs a job, or without `mpi` one process, in `folder` or else in a temporary one."""
        settings = [f"{name}={value}" for name, value in variant.env.items()]
        with tempfile.TemporaryDirectory(dir=self.scratch) as temporary:
            folder = folder or Path(temporary)
            output = execute([*(mpi.launcher(ranks) if mpi else []), self.meter, "env", *settings,
                              *variant.wrapper, *command], folder)
            disk_bytes = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        readings = re.findall(r"meter ([\d.]+) ([\d.]+) (\d+) ([\d.]+)\n", output)
        if len(readings) != ranks:
            raise BenchError(f"expected a reading from each of {ranks} ranks:\n{output}")
        starts, ends, peaks, cpus = zip(*readings)
        start = min(map(float, re.findall(r"^start ([\d.]+)$", output, re.MULTILINE) or starts))
        return Sample(max(map(float, ends)) - start, max(map(int, peaks)), disk_bytes, output,
                      max(map(float, cpus)))

    def interleave(self, runs: Mapping[Key, Callable[[], Value]],
                   rounds: int) -> dict[Key, list[Value]]:
        """Calls every run once a round, so that a slow spell of the machine hits them all alike."""
        rounds = self.rounds or (min(rounds, 2) if self.quick else rounds)
        results: dict[Key, list[Value]] = {key: [] for key in runs}
        for done in range(rounds):
            if sys.stderr.isatty():
                print(f"round {done + 1} of {rounds}", end="\r", file=sys.stderr)
            for key, run in runs.items():
                results[key].append(run())
        return results
