"""Programs that were compiled with -finstrument-functions."""

import shlex
import shutil
import subprocess

import pytest

from collector.nvtx.support import calls, nvtx_flags
from harness.paths import SANITIZER, source_file

INSTRUMENT = "-finstrument-functions"
CPP = [INSTRUMENT, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]
FIBONACCI_CALLS = 21891 + 5
FAIL = "grid::Solver::fail(int)"
FREQUENT = ["grid::Field<double, 3>::operator[](int) const", "grid::Solver::cell(int, double)",
            "int grid::twice<int>(int)"]


def outline(veritrace, trace, thread=0):
    """The calls of a thread in order, each with a dot for every level above it."""
    rows = [row for row in veritrace.csv("events", trace)
            if (row["kind"], row["rank"], row["thread"]) == ("call", 0, thread)]
    assert {row["status"] for row in rows} == {""}
    return ["." * row["depth"] + row["function"] for row in rows]


def profile(veritrace, trace):
    return {row["function"]: (row["calls"], row["throttled"])
            for row in veritrace.csv("functions", trace)
            if row["class"] == "Application" and row["function"] != "User_Code"}


def flag_in_summary(veritrace, trace):
    [line] = [line for line in veritrace("summary", trace).stdout.splitlines()
              if INSTRUMENT in line]
    return line.strip()


@pytest.mark.parametrize("flags, relink", [
    (["-O0", "-g0", "-no-pie"], None), (["-O2", "-D_FORTIFY_SOURCE=2"], "VT")],
    ids=["preloaded-O0", "relinked-O2"])
def test_calls_nest_whatever_leaves_them(mpi, veritrace, flags, relink):
    program = mpi.compile("programs/functions.c", flags=[INSTRUMENT, "-pthread", *flags],
                          relink=relink)
    result = mpi.run(program, ranks=1, preload=None if relink else "VT")
    assert result.stdout == "errno kept\n"
    assert outline(veritrace, result.trace) == """
        main .leaf .MPI_Init
        .many_arguments ..inlined ...leaf ..many_arguments ...inlined ....leaf
        .jump ..start_descent ...descend ....descend .....descend ..MPI_Barrier ..large_frame
        .signals ..interrupted ...inlined ....leaf ..interrupted ..large_frame
        .coroutines ..never_resumed ..large_frame
        .MPI_Finalize""".split()
    assert outline(veritrace, result.trace, thread=1) == ["work", ".quit"] * 2
    veritrace("verify", result.trace)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names_and_exceptions(mpi, veritrace, compiler, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    source = source_file("programs/classes.cpp")
    subprocess.run(["env", f"OMPI_CXX={compiler}", f"MPICH_CXX={compiler}", mpi.command("mpicxx"),
                    "-O2", *CPP, source, "-o", "classes"], check=True, capture_output=True)
    trace = mpi.run(tmp_path / "classes", ranks=1, preload="VT").trace
    lines = outline(veritrace, trace)
    assert lines[lines.index("main"):][:7] == ["main", ".MPI_Init", f".{FAIL}", f"..{FAIL}",
                                               f".{FAIL}", f"..{FAIL}", ".recover()"]
    assert profile(veritrace, trace) == {"main": (1, ""), FAIL: (4, ""), "recover()": (1, ""),
                                         **dict.fromkeys(FREQUENT, (50, ""))}


def test_the_flag_in_the_summary_excludes_what_was_throttled(mpi, veritrace):
    env = {"VT_THROTTLE_CALLS": 10, "VT_THROTTLE_TIME": "1m"}
    trace = mpi.run(mpi.compile("programs/classes.cpp", flags=CPP), ranks=1, preload="VT",
                    env=env).trace
    rest = {"main": (1, ""), FAIL: (4, ""), "recover()": (1, "")}
    assert profile(veritrace, trace) == rest | dict.fromkeys(FREQUENT, (10, "yes"))
    flag = flag_in_summary(veritrace, trace)
    assert flag == ("-finstrument-functions-exclude-function-list="
                    "'grid::Solver::cell,::operator[],grid::twice'")
    rebuilt = mpi.compile("programs/classes.cpp", flags=[*CPP, *shlex.split(flag)])
    trace = mpi.run(rebuilt, ranks=1, preload="VT", env=env).trace
    assert profile(veritrace, trace) == rest
    assert "hrottled" not in veritrace("summary", trace).stdout


@pytest.fixture(scope="module")
def frequent(mpi):
    return mpi.compile("programs/frequent.c", flags=[INSTRUMENT])


def test_short_frequent_functions_are_throttled_by_default(mpi, frequent, veritrace):
    result = mpi.run(frequent, ranks=1, args=[5_000_000], preload="VT")
    assert result.stdout == "5000000 6767\n"
    rows = profile(veritrace, result.trace)
    recorded, throttled = rows.pop("tiny")
    assert (recorded % 100_000, throttled) == (0, "yes")
    assert rows == {"main": (1, ""), "slow": (25, ""), "fibonacci": (FIBONACCI_CALLS, "")}
    assert flag_in_summary(veritrace, result.trace).endswith("-list=tiny")


def test_long_functions_stay_and_open_calls_still_end(mpi, frequent, veritrace):
    trace = mpi.run(frequent, ranks=1, args=[9], preload="VT",
                    env={"VT_THROTTLE_CALLS": 10, "VT_THROTTLE_TIME": "1ms"}).trace
    rows = profile(veritrace, trace)
    assert (rows["tiny"], rows["slow"], rows["fibonacci"][1]) == ((9, ""), (25, ""), "yes")
    assert outline(veritrace, trace)[-2:] == [".MPI_Barrier", ".MPI_Finalize"]


def test_throttling_can_be_switched_off_and_filters_apply(mpi, frequent, veritrace):
    trace = mpi.run([veritrace.path, "record", "--throttle=off", "--throttle-calls", 10, "--symbol",
                     "fibonacci off", frequent, 1000], ranks=1).trace
    assert profile(veritrace, trace) == {"main": (1, ""), "tiny": (1000, ""), "slow": (25, "")}


@pytest.mark.parametrize("place", ["executable", "library"])
@pytest.mark.parametrize("way", ["preloaded", "relinked"])
def test_a_program_keeps_its_own_hooks(mpi, veritrace, place, way):
    hooks = mpi.compile("programs/own_hooks.c", shared=True, name="hooks.o" if place == "executable"
                        else None, flags=["-c"] * (place == "executable") + [*nvtx_flags()])
    program = mpi.compile("programs/frequent.c", flags=[INSTRUMENT, hooks, "-ldl"],
                          relink="VT" if way == "relinked" else None)
    trace = mpi.run(program, ranks=1, args=[3], preload="VT" if way == "preloaded" else None).trace
    assert calls(veritrace, trace, "NVTX") == {"hooked": 1 + 3 + 25 + FIBONACCI_CALLS}
    assert profile(veritrace, trace) == {}


@pytest.mark.skipif(bool(SANITIZER), reason="the sanitizer has its own allocator")
def test_an_instrumented_malloc_is_left_out(mpi, veritrace):
    program = mpi.compile("programs/own_malloc.c", flags=[INSTRUMENT, "-pthread"])
    result = mpi.run(program, ranks=1, preload="VT")
    assert outline(veritrace, result.trace) == [
        "main", ".MPI_Init", ".work", "..MPI_Barrier", ".MPI_Finalize"]
