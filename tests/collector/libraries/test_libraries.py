"""LIBRARY: calls into shared libraries."""

import platform
import os
import re
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

CPP = ["-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", "-O2", "-Wno-psabi"]
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


def run(mpi, settings, flags=()):
    shapes = mpi.compile("shapes.cc", shared=True, flags=CPP)
    Path("config").write_text(settings)
    return mpi.run(mpi.compile("caller.cc", flags=[shapes, *CPP, *flags]), ranks=1, preload="VT",
                   env={"VT_CONFIG": "config"})


def outline(veritrace, trace):
    rows = [row for row in veritrace.csv("events", trace) if row["kind"] == "call"]
    assert {row["status"] for row in rows} == {""}
    return ["." * row["depth"] + row["function"].removeprefix("shape_") for row in rows
            if row["function"] not in ("shape_wide", "shape_compared", "MPI_Init", "MPI_Finalize")]


@pytest.mark.parametrize("flags", [[], ["-fno-plt", "-Wl,-z,now"], ["-no-pie", "-fno-pie"]])
def test_any_call_passes_unchanged(mpi, veritrace, flags):
    trace = run(mpi, "LIBRARY shapes", flags).trace
    assert outline(veritrace, trace) == [
        "many", "big", "pair", "long", "errno", "address", "throw(int)", "throw(int)", "call",
        "outer", "call", ".MPI_Barrier", "call"]
    row = next(row for row in veritrace.csv("events", trace) if row["function"] == "shape_pair")
    assert row["class"] == "shapes" and re.search(r"caller\.cc:\d+$", row["location"])


def test_named_functions_count_inside_the_library_too(mpi, veritrace):
    trace = run(mpi, "LIBRARY libshapes.so shape_outer *inner").trace
    assert outline(veritrace, trace) == ["outer", ".inner", "MPI_Barrier"]


def test_folding(mpi, veritrace):
    trace = run(mpi, "LIBRARY shapes *outer *inner *call\nACTIVITY shapes FOLD").trace
    assert outline(veritrace, trace) == ["call", "outer", "call", "call"]


def test_call_stacks_pass_the_trampoline(mpi, veritrace):
    trace = run(mpi, "LIBRARY shapes shape_call\nSYMBOL MPI_Barrier 4").trace
    stack, = (row["stack"] for row in veritrace.csv("events", trace)
              if (row["kind"], row["function"]) == ("call", "MPI_Barrier"))
    assert "main" in stack


def test_a_line_that_finds_nothing_says_so(mpi):
    errors = run(mpi, "LIBRARY absent,c\nLIBRARY shapes nothing\nLIBRARY shapes [").stderr
    assert "LIBRARY absent has recorded nothing: no such shared library" in errors
    assert "LIBRARY c has recorded nothing" in errors
    assert "LIBRARY shapes has recorded nothing: no module imports" in errors
    assert "patterns of its functions" in errors


def test_the_blas_calls_of_hpcc(mpi, veritrace):
    if mpi.name != "openmpi" or not shutil.which("hpcc") or not HPCC_INPUT.exists():
        pytest.skip("needs Debian's hpcc, which is for Open MPI")
    if os.environ.get("VERITRACE_MPIS"):
        pytest.skip("hpcc is built for the system's MPI")
    text = re.sub(r"(?m)^\d+(?= +Ns)", "200", HPCC_INPUT.read_text())
    Path("hpccinf.txt").write_text(re.sub(r"(?m)^\d+(?= +Ps)", "1", text))
    result = mpi.run("hpcc", preload="VT", env={"VT_LIBRARY": "blas", "VT_ACTIVITY": "BLAS FOLD"})
    assert "Success=1" in Path("hpccoutf.txt").read_text()
    blas = {row["function"]: row for row in veritrace.csv("functions", result.trace)
            if row["class"] == "blas"}
    assert blas.keys() >= {"cblas_dgemm", "cblas_dtrsm", "cblas_idamax"}
    assert all(name.startswith("cblas_") and row["self_s"] > 0 for name, row in blas.items())
    veritrace("verify", result.trace)
