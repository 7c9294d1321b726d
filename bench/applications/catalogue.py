"""The applications, their right results, and what is known to be wrong in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

PETSC_EXAMPLES = "/usr/share/petsc/3.18/share/petsc/examples/src"
SCALAPACK_TESTS = "/usr/lib/*/scalapack/$mpi-tests"
SCALAPACK_INPUTS = "/usr/share/scalapack"


@dataclass(frozen=True)
class Problem:
    """What an application computes. `input` is a path, or the name of a file in inputs/ in which
    `values` replace the words that start with $."""

    arguments: str = ""
    input: str = ""
    values: Mapping[str, str | int] = field(default_factory=dict)
    ranks: int = 2


@dataclass(frozen=True)
class Finding:
    """A true report of the checker. It is told from others by a function in its stacks, or, where
    the program has no symbols, by the call at which it is made."""

    check: str
    function: str = ""
    call: str = ""

    def __str__(self) -> str:
        place = self.function or self.call
        return f"{self.check} in {place}" if place else self.check


@dataclass(frozen=True)
class Application:
    name: str
    program: str  # a pattern of its path, in which $mpi is the MPI's name; or a C file for PETSc
    short: Problem
    long: Problem | None  # takes about ten seconds on two ranks
    results: str  # matches the parts of the output that must not change
    right: str  # matches the output of the short problem if that was solved
    findings: Sequence[Finding] = ()  # of the short problem
    mpis: Sequence[str] = ("openmpi",)
    env: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by MPI
    tolerance: float = 0  # relative; for results that vary from one plain run to the next
    for_timing_checks: Sequence[Problem] = ()


def matrices(data: str, sizes: Sequence[int], ranks: int,
             blocks: Sequence[int] = (3, 8)) -> Problem:
    """Matrices of these sizes, on every grid of that many ranks."""
    rows = [count for count in range(1, ranks + 1) if ranks % count == 0]
    return Problem(input=data, ranks=ranks, values={
        "count": len(sizes), "sizes": " ".join(map(str, sizes)), "grids": len(rows),
        "blockings": len(blocks), "blocks": " ".join(map(str, blocks)),
        "rows": " ".join(map(str, rows)), "columns": " ".join(map(str, reversed(rows)))})


def scalapack(name: str, data: str, long_sizes: Sequence[int], long_blocks: Sequence[int],
              findings: Sequence[Finding]) -> Application:
    return Application(
        name, f"{SCALAPACK_TESTS}/{name}",
        short=matrices(data, [7, 18], 4), long=matrices(data, long_sizes, 2, long_blocks),
        results=r"(?:PASSED|FAILED).*|\d+ tests (?:completed|skipped).*",
        right=r"[1-9]\d* tests completed and passed.*\n"
              r" +0 tests completed and failed.*\n +0 tests skipped",
        findings=findings, mpis=("openmpi", "mpich"),
        # PDLACON reads its stack uninitialised. With what lazy binding leaves there, it can hang.
        env={mpi: {"LD_BIND_NOW": "1"} for mpi in ("openmpi", "mpich")},
        for_timing_checks=[Problem(input=f"{SCALAPACK_INPUTS}/{data}", ranks=4),
                           matrices(data, range(10, 110, 10), 2)])


BLACS_OVERLAP = Finding("LOCAL:MEMORY:OVERLAP", "BI_TreeComb")
COMMUNICATOR_LEAK = Finding("LOCAL:COMM:NOT_FREED")
KSP_RESULTS = r"KSP Residual norm.*|Norm of error.*"

APPLICATIONS = [
    Application(
        "espresso", "/usr/bin/pw.x",
        short=Problem("-in silicon.in", "silicon.in", {"cutoff": 12, "k": 1}),
        long=Problem("-in silicon.in", "silicon.in", {"cutoff": 26, "k": 5}),
        results=r"total energy +=.*|force =.*", right=r"! +total energy += +-62\.46219",
        findings=[COMMUNICATOR_LEAK]),
    Application(
        "cp2k", "/usr/bin/cp2k.psmp",
        short=Problem("-i ammonia.inp", "ammonia.inp", {"steps": 1}),
        long=Problem("-i ammonia.inp", "ammonia.inp", {"steps": 42}),
        results=r"ENERGY\| Total.*", right=r"ENERGY\| Total.* -11\.81093",
        # CP2K itself also posts two receives into one buffer before it waits for either.
        findings=[BLACS_OVERLAP, Finding("LOCAL:MEMORY:OVERLAP", call="MPI_Irecv"),
                  Finding("LOCAL:REQUEST:NOT_FREED", "BI_Asend")]),
    Application(
        "nwchem", "/usr/bin/nwchem.$mpi",
        short=Problem("formaldehyde.nw", "formaldehyde.nw", {"basis": "6-31g", "task": "energy"}),
        long=Problem("formaldehyde.nw", "formaldehyde.nw",
                     {"basis": "cc-pvtz", "task": "gradient"}),
        results=r"Total SCF energy.*", right=r"Total SCF energy = +-113\.80760",
        findings=[COMMUNICATOR_LEAK], mpis=("openmpi", "mpich"),
        # Debian's MPICH misplaces puts in some windows from MPI_Win_allocate.
        env={"mpich": {"ARMCI_USE_WIN_ALLOCATE": "0"}},
        # The ranks share out the integrals as they go, so the order of the sums varies.
        tolerance=1e-11),
    Application(
        "petsc", f"{PETSC_EXAMPLES}/snes/tutorials/ex19.c",
        short=Problem("-da_refine 4 -pc_type mg -snes_monitor"),
        long=Problem("-da_refine 7 -pc_type mg -snes_monitor -lidvelocity 50 -grashof 100"),
        results=r"SNES Function norm.*", right=r"Number of SNES iterations = 2"),
    Application(
        "hypre", f"{PETSC_EXAMPLES}/ksp/ksp/tutorials/ex2.c",
        short=Problem("-m 60 -n 60 -pc_type hypre -ksp_monitor"),
        long=Problem("-m 2000 -n 2000 -pc_type hypre -ksp_monitor"),
        results=KSP_RESULTS, right=r"Norm of error \S+e-05 iterations"),
    Application(
        "superlu", f"{PETSC_EXAMPLES}/ksp/ksp/tutorials/ex2.c",
        short=Problem("-m 30 -n 30 -pc_type lu -pc_factor_mat_solver_type superlu_dist"),
        long=None,
        # The error is one of rounding, and depends on the order in which messages arrive.
        results=r"iterations \d+", right=r"Norm of error \S+e-1[2-5] iterations 1\b",
        findings=[Finding("LOCAL:MEMORY:OUT_OF_BOUNDS", "pdgstrs")]),
    scalapack("xdqr", "QR.dat", range(210, 410, 10), [3, 8], []),
    scalapack("xdllt", "LLT.dat", range(260, 460, 10), [3, 5, 8, 12, 16], [BLACS_OVERLAP]),
]
