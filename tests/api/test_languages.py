"""The API from C++ and Fortran, and its headers."""

import re

import pytest

from api.marks import calls, line_of, places
from harness import PREFIX, job, library
from harness.paths import environment

STRICT = ["-fsyntax-only", "-pedantic", "-Wall", "-Wextra", "-Werror"]


def test_cxx(mpi, veritrace):
    flags = ["-DOMPI_SKIP_MPICXX"]
    result = mpi.run(mpi.compile("programs/classes.cc", flags=flags, relink="VT"), ranks=1)
    events = veritrace.csv("events", result.trace)
    regions = [event for event in events if event["kind"] == "call" and event["class"] != "MPI"]
    assert [(event["class"], event["function"], event["depth"], event["status"])
            for event in regions] == [
        ("Application", "whole", 0, ""), ("Solver", "step", 1, ""), ("Solver", "step", 1, ""),
        ("Errors", "caught", 1, ""), ("Phases", "first", 1, ""), ("Phases", "second", 1, "")]
    step, caught, here = (line_of("classes.cc", mark) for mark in ("step", "caught", "here"))
    assert places(regions) == ["main.cc:1", step, step, caught, "phases.cc:2", here]
    assert places(events, kind="location") == ["phases.cc:3"]


def test_fortran_include_file(mpi, veritrace):
    program = mpi.compile("programs/fixed.f", flags=["-Wno-unused-parameter"], relink="VT")
    assert calls(veritrace, mpi.run(program, ranks=1).trace) == {
        "Fixed:padded name": 1, "Style:old": 1}


def test_fortran_module(mpi, veritrace):
    if not (PREFIX / "include/vt.mod").exists():
        pytest.skip("the build found no Fortran compiler")
    program = mpi.compile("programs/module.f90", relink="VT")
    trace = mpi.run(program, ranks=1, env={"VT_DETAILED_STATES": "on"}).trace
    assert calls(veritrace, trace, "--ranks", "mine") == {
        "Free:form": 4, "Free:detail": 1, "Free:scope": 1}
    events = veritrace.csv("events", trace)
    # gfortran 12 gives the first of these calls the line of the program statement.
    assert places(events, function="form")[1:] == [
        line_of("module.f90", "enter"), "given.f90:4", line_of("module.f90", "stack")]
    assert [(event["kind"], event["bytes"]) for event in events if event["bytes"] != ""] == [
        ("send", 10), ("recv", 10), ("send", 5), ("recv", 5), ("collective", 4), ("collective", 8),
        ("data", 2)]
    assert [(row["counter"], row["last"]) for row in veritrace.csv("counters", trace)] == [
        ("energy", 2.5)]


def test_fortran_callbacks(mpi, veritrace):
    if not (PREFIX / "include/vt.mod").exists():
        pytest.skip("the build found no Fortran compiler")
    result = mpi.run(mpi.compile("programs/callbacks.f90", relink="VT"), ranks=1)
    assert re.fullmatch(r"VeriTrace [\d.]+\|\nfarewell\n", result.stdout)
    assert [(row["counter"], row["samples"], row["last"])
            for row in veritrace.csv("counters", result.trace)] == [("sampled", 3, 30)]


@pytest.mark.parametrize("compiler", [["gcc", "-xc", "-std=c89"], ["g++", "-xc++", "-std=c++98"],
                                      ["g++", "-xc++", "-std=c++20", "-Wshadow"]], ids=" ".join)
def test_the_header_is_standard_and_leaves_names_free(compiler, tmp_path):
    (tmp_path / "user").write_text(
        "#include <VT.h>\n"
        "int VT_FUNC, VT_INIT, VT_SEND, VT_RECV, VT_FINALIZE, VT_SYMDEF, VT_THREAD_NAME;\n"
        "#if VT_VERSION <= 4000 || VT_VERSION_COMPATIBILITY > 3000\n#error\n#endif\n")
    command = [*compiler, *STRICT, f"-I{PREFIX}/include", "user"]
    assert job.run(command, env=environment()).output == ""


@pytest.mark.parametrize("name", ["VT", "VTmc", "VTfs", "VTim", "VTnull"])
def test_every_library_has_the_whole_api(name):
    declared = re.findall(r"^\w.*?\b(VT_[a-z_]+)\(", (PREFIX / "include/VT.h").read_text(), re.M)
    routines = re.findall(r"subroutine (vt\w+)", (PREFIX / "include/VT.f90").read_text())
    names = job.run(["nm", "-D", "--defined-only", "-P", library(name)], env=environment()).stdout
    assert set(re.findall(r"^(?:VT_|vt)\w+", names, re.M)) == {
        *declared, *(f"{routine}_" for routine in [*routines, "vtstamp", "vttimestart"])}
