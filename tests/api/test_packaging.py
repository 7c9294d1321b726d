"""The ways to link, from a prefix that has been moved."""

import shutil
from pathlib import Path

import pytest

from api.marks import PROGRAMS, calls
from harness import PREFIX, ROOT, job
from harness.paths import SANITIZER, environment

SHOWN = {"Application:shown": 2}


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    return shutil.copytree(PREFIX, tmp_path_factory.mktemp("moved") / "prefix", symlinks=True)


def link(mpi, moved, flags, source=PROGRAMS / "standalone.c", compiler="mpicc"):
    job.run(["bash", "-c", f'. "$0/env/vars.sh" {mpi.name} && "$@" -g -I$VT_ROOT/include {flags}',
             moved, mpi.command(compiler), source, "-o", "app"], env=environment())
    return "./app"


def libraries_of(program):
    return job.run(["ldd", program], env=environment()).stdout


@pytest.mark.parametrize("flags", [
    "-L$VT_ROOT/slib -lVT -lvtunwind $VT_ADD_LIBS",
    "$(PKG_CONFIG_PATH=$VT_ROOT/lib/pkgconfig pkg-config --cflags --libs veritrace)"],
    ids=["slib", "pkg-config"])
def test_shared(mpi, moved, veritrace, flags):
    if "pkg-config" in flags and not shutil.which("pkg-config"):
        pytest.skip("pkg-config is not installed")
    program = link(mpi, moved, flags + " $VT_ADD_LIBS" * bool(SANITIZER))  # names its runtime
    assert f"libVT.so.1 => {moved}/" in libraries_of(program)
    assert calls(veritrace, mpi.run(program).trace) == SHOWN


def test_a_program_that_needs_the_library_without_its_version(mpi, moved, veritrace):
    program = Path(link(mpi, moved, "-L$VT_LIB_DIR -lVT $VT_ADD_LIBS")).resolve()
    program.write_bytes(program.read_bytes().replace(b"libVT.so.1\0", b"libVT.so\0\0\0"))
    assert f"libVT.so => {moved}/" in libraries_of(program)
    assert calls(veritrace, mpi.run(program).trace) == SHOWN


def test_static(mpi, moved, veritrace):
    program = link(mpi, moved, "-L$VT_LIB_DIR -Wl,-Bstatic -lVT -Wl,-Bdynamic $VT_ADD_LIBS")
    assert "libVT" not in libraries_of(program)
    assert calls(veritrace, mpi.run(program).trace) == SHOWN


def test_static_sees_fortran_and_is_not_traced_twice(mpi, moved, veritrace):
    mpi.compile("mpi-examples/ring.f90")  # skips the test if gfortran cannot read mpi_f08
    program = link(mpi, moved, "$VT_LIB_DIR/libVTfs.a $VT_ADD_LIBS",
                   ROOT / "mpi-examples/ring.f90", "mpif90")
    rows = veritrace.csv("functions", mpi.run(program, preload="VT").trace)
    assert [row["calls"] for row in rows if row["function"] == "MPI_Finalize"] == [2]


def test_static_checker(mpi, moved):
    program = link(mpi, moved, "$VT_ROOT/lib/libVTmc.a $VT_ADD_LIBS", PROGRAMS / "bad_rank.c")
    result = mpi.run(program, ranks=1, check=False)
    assert "ERROR: LOCAL:MPI:CALL_FAILED" in result.stderr
    assert "bad_rank.c:" in result.stderr
    assert result.returncode != 0


def test_static_checker_sees_the_heap(mpi, moved):
    program = link(mpi, moved, "$VT_ROOT/lib/libVTmc.a $VT_ADD_LIBS",
                   ROOT / "tests/checker/deep/allocator.c")
    result = mpi.run(program, args=["wrong"], ranks=1, check=False)
    assert "1 byte past the end of a heap block of 88 bytes" in result.stderr


def test_static_checker_takes_no_name_from_a_plug_in(mpi, moved):
    source = ROOT / "tests/pmpi/programs/own_names.c"
    program = link(mpi, moved, "-DPROGRAM $VT_ROOT/lib/libVTmc.a $VT_ADD_LIBS", source)
    assert mpi.run(program, args=[mpi.compile(source, shared=True)], ranks=1).stdout == "21\n"


def test_static_null(mpi, moved):
    program = link(mpi, moved, "$VT_LIB_DIR/libVTnull.a $VT_ADD_LIBS")
    assert "libVT" not in libraries_of(program)
    assert "rank 1, state 2" in mpi.run(program).stdout


def test_cmake(mpi, moved, veritrace, tmp_path):
    if not shutil.which("cmake"):
        pytest.skip("cmake is not installed")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.13)
        project(user C)
        find_package(MPI REQUIRED)
        find_package(VeriTrace 0.1 REQUIRED)
        add_executable(traced "{PROGRAMS}/standalone.c")
        target_link_libraries(traced MPI::MPI_C VeriTrace::VT)
        add_executable(plain "{PROGRAMS}/standalone.c")
        target_link_libraries(plain VeriTrace::VTnull MPI::MPI_C)
        """)
    job.run(["cmake", "-S.", "-Bbuild", f"-DCMAKE_PREFIX_PATH={moved}",
             f"-DMPI_C_COMPILER={mpi.command('mpicc')}"], env=environment())
    job.run(["cmake", "--build", "build"], env=environment())
    assert f"libVTnull.so.1 => {moved}/" in libraries_of("build/plain")
    assert calls(veritrace, mpi.run("build/traced").trace) == SHOWN


def test_the_module_file_sets_what_vars_sh_sets():
    if not shutil.which("modulecmd"):
        pytest.skip("Environment Modules is not installed")
    show = " && command -v veritrace && env | grep '^VT_\\|^LD_LIBRARY_PATH=' | sort"
    load = ('eval "$(MODULEPATH=$0/share/modulefiles modulecmd bash load veritrace)"',
            '. "$0/env/vars.sh"')
    by_module, by_script = (job.run(["bash", "-c", way + show, PREFIX], env=environment()).stdout
                            for way in load)
    assert by_module == by_script and "VT_ADD_LIBS=" in by_module
