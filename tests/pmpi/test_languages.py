"""Every language and every way of loading gives the same trace."""

import re
import subprocess

import pytest

from checker.reports import assert_clean, check
from harness import library
from harness.paths import source_file

FORTRAN_CALLS = ["Init", "Comm_rank", "Comm_dup", "Comm_set_name", "Comm_get_attr", "Allreduce",
                 "Allgatherv", "Irecv", "Isend", "Waitall", "Sendrecv", "Get_count", "Wtime",
                 "Comm_free", "Finalize"]
FORTRAN_FLAGS = {"mpif.h": ["-w", "-fallow-argument-mismatch"], "mpi": ["-DMODULE", "-w"],
                 "mpi_f08": ["-DF08"]}

PYTHON = """
from array import array
from mpi4py import MPI
world = MPI.COMM_WORLD
data = array("d", [world.rank + 1] * 5)
world.Allreduce(MPI.IN_PLACE, data)
if world.rank == 0:
    world.Isend(data, dest=1, tag=3).Wait()
    world.send("pickled", dest=1, tag=4)
else:
    world.Recv(data, source=0, tag=3)
    print(data[0], world.recv(source=0, tag=4))
"""


def calls(events, rank=0):
    return [row for row in events if row["kind"] == "call" and row["rank"] == rank]


@pytest.mark.parametrize("binding, relink", [
    ("mpif.h", None), ("mpi", None), ("mpi_f08", None), ("mpi_f08", "VT")])
def test_fortran(mpi, veritrace, binding, relink):
    program = mpi.compile("programs/bindings.F90", flags=FORTRAN_FLAGS[binding], relink=relink)
    result = mpi.run(program, preload=None if relink else "VT")
    assert result.stdout.count("results  3 10 11  2") == 2
    events = veritrace.csv("events", result.trace)
    lines = source_file("programs/bindings.F90").read_text().splitlines()
    assert [row["function"] for row in calls(events)] == [f"MPI_{name}" for name in FORTRAN_CALLS]
    for row in calls(events):
        line = lines[int(row["location"].split("bindings.F90:")[1]) - 1]
        # gfortran 12 gives some calls through a generic interface the program's first line.
        assert row["function"] + "(" in line or (binding != "mpif.h" and line == "program bindings")
    assert [(row["peer"], row["tag"], row["communicator"], row["bytes"]) for row in events
            if row["kind"] == "recv" and row["rank"] == 0] == [
        (1, 7, "solver", 12), (1, 8, "solver", 8)]


def test_fortran_bindings_get_their_arguments_and_no_more(mpi):
    program = mpi.compile("programs/few_arguments.f90", flags=["-O0"])
    result, _ = check(mpi, program, env={"VT_CHECK_STRICT": "on"})
    assert_clean(result)
    assert result.stdout == "3.0 red  T\n" * 2


@pytest.mark.parametrize("way", ["preload", "relink", "record", "relink and preload"])
def test_cxx_with_finalize_in_a_static_destructor(mpi, veritrace, way):
    program = mpi.compile("programs/static_destructor.cpp",
                          relink="VT" if "relink" in way else None,
                          flags=["-DOMPI_SKIP_MPICXX", "-Wl,--as-needed"])
    result = mpi.run([veritrace.path, "record", program] if way == "record" else program,
                     preload="VT" if "preload" in way else None)
    assert result.trace.name == "static_destructor.stf"
    events = veritrace.csv("events", result.trace)
    for rank in (0, 1):
        # Open MPI's C++ library, where it is linked, asks MPI_Initialized as it loads.
        assert [row["function"] for row in calls(events, rank)
                if row["function"] != "MPI_Initialized"] == [
            "MPI_Init", "MPI_Allreduce", "MPI_Barrier", "MPI_Finalize"]
    assert not list(result.folder.glob("*.live.*"))


def test_mpi4py(mpi, veritrace):
    result = mpi.run([mpi.python, "-c", PYTHON], preload="VT")
    assert result.stdout.split() == ["3.0", "pickled"]
    events = veritrace.csv("events", result.trace)
    sent, received = ([(row["tag"], row["bytes"]) for row in events if row["kind"] == kind]
                      for kind in ("send", "recv"))
    assert sent == received and sent[0] == (3, 40) and [tag for tag, _ in sent] == [3, 4]
    assert calls(events)[-1]["function"] == "MPI_Finalize"
    veritrace("verify", result.trace)


def exported(path, kinds="TWi"):
    listing = subprocess.run(["nm", "-D", "--defined-only", path], check=True, text=True,
                             stdout=subprocess.PIPE).stdout
    return {name.partition("@")[0] for _, kind, name in map(str.split, listing.splitlines())
            if kind in kinds}


def offered_to(program):
    """The names in the MPI libraries of a program, and the C functions among them. A function has a
    profiling name; the predefined callbacks (MPI_DUP_FN) have none."""
    linked = subprocess.run(["ldd", program], check=True, text=True, stdout=subprocess.PIPE).stdout
    theirs = set().union(*map(exported, re.findall(r"=> (\S*/libmpi\S*)", linked)))
    return theirs, {name for name in theirs
                    if re.fullmatch(r"MPIX?_[A-Z][a-z_0-9]*|MPI_T_[a-z_]+", name)
                    and "P" + name in theirs and not re.search(r"_f(08)?$", name)}


def assert_wrapped(mpi, in_c):
    assert len(in_c) > 400 and "MPI_Send" in in_c
    assert sorted((in_c | {"P" + name for name in in_c}) - exported(library("VT"))) == []
    backend = library("VT").parent / "veritrace" / mpi.name / "trace.so"
    recorded = set(re.findall(r"MPIX?_\w+", backend.read_bytes().decode("latin-1")))
    assert sorted(in_c - recorded) == []


def test_every_function_of_the_library_is_wrapped(mpi):
    if mpi.name == "standard":  # its header declares none of the library's extensions
        _, in_c = offered_to(mpi.compile("programs/sessions.c"))
        assert_wrapped(mpi, {name for name in in_c if not name.startswith("MPIX_")})
        return
    flags = [*FORTRAN_FLAGS["mpif.h"], "-Wl,--no-as-needed"]  # which brings in mpi_f08 too
    theirs, in_c = offered_to(mpi.compile("programs/bindings.F90", flags=flags))
    assert_wrapped(mpi, in_c)
    in_fortran = {name + suffix for name in map(str.lower, in_c)
                  for suffix in ("_", "_f08_", "_f08ts_", "_f08_large_", "_f08ts_large_")} & theirs
    assert len(in_fortran) > 600 and "mpi_barrier_f08_" in in_fortran
    assert sorted(in_fortran - exported(library("VT"))) == []


def test_mpi4py_futures(mpi, veritrace, tmp_path):
    script = tmp_path / "pool.py"
    script.write_text("from mpi4py.futures import MPIPoolExecutor\n"
                      "if __name__ == '__main__':\n"
                      "    with MPIPoolExecutor() as pool:\n"
                      "        print(*pool.map(abs, [-1, -2, 3]))\n")
    result = mpi.run([mpi.python, "-m", "mpi4py.futures", script], preload="VT")
    assert result.stdout == "1 2 3\n"
    counts = {(row["sender"], row["receiver"]): row["count"]
              for row in veritrace.csv("messages", result.trace)}
    assert counts[0, 1] >= counts[1, 0] >= 3
    veritrace("verify", result.trace)


def test_a_call_ends_when_its_error_handler_throws(mpi, veritrace):
    program = mpi.compile("programs/throwing_handler.cpp", flags=["-O0"])
    trace = mpi.run(program, ranks=1, preload="VT").trace
    veritrace("verify", trace)
    depths = [(row["function"], row["depth"]) for row in veritrace.csv("events", trace)
              if row["kind"] == "call"]
    assert depths[4:6] == [("MPI_Comm_call_errhandler", 0), ("MPI_Barrier", 0)]
    assert depths[8:] == [("MPI_Comm_delete_attr", 0), ("MPI_Comm_call_errhandler", 1),
                          ("MPI_Barrier", 1), ("MPI_Finalize", 0)]
