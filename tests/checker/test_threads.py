"""Errors between the threads of a rank."""

import functools
import platform
import shutil

import pytest

from checker.reports import assert_clean, check, line_of
from harness.job import run as run_command
from harness.paths import environment, source_file

LEVEL, REGION = "LOCAL:THREAD:LEVEL", "LOCAL:THREAD:PARALLEL_REGION"
OPENMP = {"OMP_NUM_THREADS": 2, "OMP_WAIT_POLICY": "passive"}

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs x86-64")


@functools.cache
def has_libomp():
    probe = ["clang", "-fopenmp", "-xc", "/dev/null", "-shared", "-o", "/dev/null"]
    return shutil.which("clang") and run_command(probe, env=environment(),
                                                 check=False).returncode == 0


def with_openmp(mpi, runtime, source, *flags):
    flags = ["-fopenmp", "-pthread", *flags]
    if runtime == "libgomp":
        return mpi.compile(source, flags=flags)
    if not has_libomp():
        pytest.skip("clang with libomp is not installed")
    run_command([mpi.command("mpicc"), "-g", "-O1", source_file(source), "-o", "app", *flags],
                env=environment({"OMPI_CC": "clang", "MPICH_CC": "clang"}))
    return "./app"


@pytest.mark.parametrize("how, text, marker", [
    ("off_main", "other than the one that initialized", "off the main thread"),
    ("off_main_serialized", "other than the one that initialized", "off the main thread"),
    ("beside_a_call", "while another is in MPI", "for ever")])
def test_finalize_needs_the_main_thread_alone(mpi, how, text, marker):
    program = mpi.compile("threads/endings.c", flags=["-pthread"])
    result, reports = check(mpi, program, ranks=1, args=[how])
    assert [report.check for report in reports] == [LEVEL], str(result)
    assert text in reports[0].text and result.returncode != 0
    assert line_of("threads/endings.c", marker) in [call.line for call in reports[0].calls]


def test_a_callback_of_finalize_may_stop_a_thread(mpi):
    program = mpi.compile("threads/endings.c", flags=["-pthread"])
    assert_clean(check(mpi, program, args=["legally"])[0])


@needs_x86
@pytest.mark.parametrize("runtime", ["libgomp", "libomp"])
def test_only_the_programs_regions_need_a_thread_level(mpi, runtime):
    library = mpi.compile("threads/library.c", flags=["-fopenmp", "-pthread"], shared=True)
    program = with_openmp(mpi, runtime, "threads/regions.c", library)
    assert_clean(check(mpi, program, ranks=1, env=OPENMP)[0])
    result, reports = check(mpi, program, args=["wrong"], env=OPENMP)
    assert [(report.check, report.severity, report.ranks) for report in reports] == [
        (REGION, "warning", [0, 1])], str(result)
    assert result.returncode == 0
    assert reports[0].calls[0].line == line_of("threads/regions.c", "argc > 1) {") + 1


@needs_x86
def test_fortran_regions_need_a_thread_level(mpi):
    program = mpi.compile("threads/regions.f90", flags=["-fopenmp"])
    assert [report.check for report in check(mpi, program, ranks=1, env=OPENMP)[1]] == [REGION]
    assert_clean(check(mpi, program, ranks=1, args=["funneled"], env=OPENMP)[0])
