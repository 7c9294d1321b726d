"""Intel MPI's launcher loads VeriTrace through its own flags. CONTRIBUTING.md has the set-up."""

import os
from pathlib import Path

import pytest

from api.marks import PROGRAMS
from harness import PREFIX, ROOT, job
from harness.mpi import Mpi, find_mpis
from harness.paths import environment

INTEL = Path(os.environ.get("VERITRACE_INTEL_MPI", ""))
pytestmark = pytest.mark.skipif(
    not INTEL.name or "mpich" not in find_mpis(),
    reason="set VERITRACE_INTEL_MPI to a prefix with conda-forge's impi_rt; needs MPICH's mpi.h")


def launch(flag, source, *args, **options):
    """The run-time package has no headers, and MPICH has the same binary interface."""
    job.run([Mpi("mpich", None).command("mpicc"), "-g", "-c", source, "-o", "app.o"],
            env=environment())
    job.run(["cc", "app.o", "-o", "app", f"-L{INTEL}/lib", f"-Wl,-rpath,{INTEL}/lib",
             "-l:libmpi.so.12", "-lm"], env=environment())
    env = environment({"PATH": f"{INTEL}/bin:{os.environ['PATH']}", "I_MPI_ROOT": INTEL,
                       "I_MPI_FABRICS": "shm", "I_MPI_HYDRA_BOOTSTRAP": "fork"})
    return job.run(["bash", "-c", '. "$0" mpich && exec "$@"', PREFIX / "env/vars.sh",
                    "mpirun", *flag.split(), "-n", 2, "./app", *args], env=env, **options)


@pytest.mark.parametrize("flag", ["-trace", "-trace-imbalance"])
def test_trace(flag, veritrace):
    trace = launch(flag, ROOT / "mpi-examples/halo.c", 50).trace
    assert f"{INTEL}/lib/libmpi.so.12" in job.run(["ldd", "app"], env=environment()).stdout
    rows = veritrace.csv("functions", trace)
    assert [row["calls"] for row in rows if row["function"] == "MPI_Waitall"] == [100]
    veritrace("verify", trace)


@pytest.mark.parametrize("flag, kept", [("-trace-pt2pt", {"MPI_Isend", "MPI_Irecv"}),
                                        ("-trace-collectives", {"MPI_Allreduce"})])
def test_intels_stock_filters(flag, kept, veritrace):
    trace = launch(f"-trace {flag}", ROOT / "mpi-examples/halo.c", 50).trace
    rows = veritrace.csv("functions", trace)
    assert {row["function"] for row in rows if row["class"] == "MPI"} == kept


def test_check_mpi():
    result = launch("-check_mpi", PROGRAMS / "bad_rank.c", check=False)
    assert "ERROR: LOCAL:MPI:CALL_FAILED" in result.stderr
    assert result.returncode != 0


def test_check_mpi_is_silent_on_a_correct_program():
    stderr = launch("-check_mpi", ROOT / "mpi-examples/halo.c", 50).stderr
    assert "CHECK-MAX-ERRORS" in stderr
    assert "ERROR:" not in stderr
