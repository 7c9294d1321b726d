"""ACTIVITY SYSTEM: the program's file I/O."""

import platform
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

ON = {"VT_ACTIVITY": "SYSTEM on"}
HARDENED = ["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64", "-Wl,-z,now"]


def traffic(veritrace, trace):
    totals = {}
    for row in veritrace.csv("io", trace):
        key = Path(row["file"]).name, row["access"]
        totals[key] = totals.get(key, 0) + row["bytes"]
    return totals


def system_calls(veritrace, trace):
    return {row["function"]: row["calls"] for row in veritrace.csv("functions", trace)
            if row["class"] == "SYSTEM"}


@pytest.mark.parametrize("flags", [["-finstrument-functions"], HARDENED])
def test_only_the_programs_files(mpi, veritrace, flags):
    trace = mpi.run(mpi.compile("files.c", flags=flags), ranks=1, preload="VT",
                    env=ON | {"VT_MEM_BLOCKSIZE": "4KB"}).trace
    veritrace("verify", trace)
    assert traffic(veritrace, trace) == {
        ("busy", "write"): 20000, ('raw, "data"', "write"): 1000, ('raw, "data"', "read"): 100,
        ("text", "write"): 39, ("text", "read"): 39, ("by_mpi", "write"): 64}
    assert "note" not in [row["function"] for row in veritrace.csv("functions", trace)]
    assert system_calls(veritrace, trace) == dict(
        open=3, pwrite=20000, write=1, pread=1, close=1, fopen=1, fprintf=1, fwrite=1, fgets=1,
        fread=1, fclose=1)


def test_fork_handlers_may_write_files(mpi, veritrace):
    trace = mpi.run(mpi.compile("fork_handler.c", flags=["-pthread"]), ranks=1, preload="VT",
                    env=ON).trace
    assert traffic(veritrace, trace) == {("parent", "write"): 1}
    assert Path("child").read_text() == "x"


def test_fortran_and_the_exports(mpi, veritrace):
    trace = mpi.run(mpi.compile("records.f90"), preload="VT", env=ON).trace
    assert traffic(veritrace, trace) == {("values", "write"): 1600}
    veritrace("export", trace, "--to", "perfetto", "-o", "out.pftrace")
    assert str(Path("values").resolve()).encode() in Path("out.pftrace").read_bytes()
    veritrace("export", trace, "--to", "otf2", "-o", "out")
    veritrace("import", "out/records.otf2", "-o", "back.stf")
    assert traffic(veritrace, "back.stf") == {("values", "write"): 1600}


def test_python(mpi, veritrace):
    script = ("from mpi4py import MPI; import subprocess; subprocess.run('true', check=True); "
              "open('notes', 'w').write('x' * 50)")
    trace = mpi.run([mpi.python, "-c", script], ranks=1, preload="VT", env=ON).trace
    assert traffic(veritrace, trace)["notes", "write"] == 50
    veritrace("verify", trace)


@pytest.mark.parametrize("env", [{}, {"VT_ACTIVITY": "* on"}, {"VT_ACTIVITY": "SYSTEM off"}])
def test_off_unless_named(mpi, veritrace, env):
    trace = mpi.run(mpi.compile("records.f90"), ranks=1, preload="VT", env=env).trace
    assert system_calls(veritrace, trace) == {}
