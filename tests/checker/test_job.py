"""How a checked job ends, and the options that govern its reports."""

import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from checker.reports import CLEAN, GO_ON, assert_clean, check, line_of, parse, tallies
from harness import ROOT, library
from harness.paths import SANITIZER

SOURCE = "core/endings.c"
CALL_FAILED = "LOCAL:MPI:CALL_FAILED"
LEAK = "LOCAL:DATATYPE:NOT_FREED"

# A loaded machine must not cut a rank list short.
PATIENT = {"VT_CHECK_TIMEOUT": "60s"}


@pytest.fixture
def run(mpi):
    return lambda *scenarios, **options: check(mpi, mpi.compile(SOURCE), args=scenarios, **options)


def test_a_clean_run_has_the_banner_and_the_closing_line(run):
    result, _ = run("child_exits", "own_signal_handler", env={"VT_CHECK": "LOCAL:REQUEST:* off"})
    assert_clean(result)
    assert result.stderr.count(CLEAN) == 1
    banner = dict(re.findall(r"^\[0\] INFO: CHECK (\S+) (ON|OFF)$", result.stderr, re.M))
    assert [banner[name] for name in (CALL_FAILED, "LOCAL:REQUEST:NOT_FREED",
                                      "LOCAL:MEMORY:ILLEGAL_ACCESS")] == ["ON", "OFF", "OFF"]
    documented = re.findall(r"^### (\S+)$", (ROOT / "docs/checks.md").read_text(), re.M)
    assert sorted(documented) == sorted(banner)


@pytest.mark.parametrize("scenario, name, marker", [
    ("crash", "LOCAL:EXIT:SIGNAL", "the crash"),
    ("early_exit", "LOCAL:EXIT:BEFORE_MPI_FINALIZE", "the exit"),
])
def test_a_rank_that_dies_says_where(run, scenario, name, marker):
    result, (report,) = run(scenario)
    assert (report.check, report.severity, report.ranks) == (name, "fatal error", [1])
    assert report.calls[0].line == line_of(SOURCE, marker)
    assert result.returncode != 0


def test_a_crash_inside_mpi_keeps_the_finding_of_that_call(run):
    result, reports = run("crash_after_a_finding", ranks=1)
    assert [report.check for report in reports] == [
        "LOCAL:MEMORY:OVERLAP", "LOCAL:EXIT:SIGNAL"], str(result)


def test_the_programs_own_abort_keeps_its_status(run):
    result, reports = run("own_abort")
    assert reports == [] and CLEAN not in result.stderr
    assert result.returncode == 7


@pytest.mark.parametrize("scenarios, env, text", [
    ([], {"BEFORE_INIT": 1}, "MPI_Comm_rank was called before MPI_Init."),
    (["after_finalize"], {}, "MPI_Barrier was called after MPI_Finalize."),
])
def test_a_call_outside_mpi(run, scenarios, env, text):
    result, (report,) = run(*scenarios, env=env, ranks=1)
    assert (report.check, report.description[0]) == (CALL_FAILED, text)
    assert result.returncode != 0


def test_one_fault_on_all_ranks_is_one_report(run):
    result, (report,) = run("bad_send", ranks=4, env=PATIENT)
    assert report.ranks == [0, 1, 2, 3] or "holds for 4 ranks: 0-3" in result.stderr, str(result)
    assert "INFO: 1 error, limit CHECK-MAX-ERRORS reached => aborting" in result.stderr
    assert "[0] WARNING: starting premature shutdown" in result.stderr
    assert ("[0] INFO: Found 4 problems (4 errors + 0 warnings), 3 reports were suppressed."
            in result.stderr)
    assert result.returncode != 0


def test_ranks_that_never_answer_do_not_hold_up_the_end(run):
    result, (report,) = run("bad_send_and_sleepers", env={"VT_CHECK_TIMEOUT": "0.2s"})
    assert (report.check, report.ranks) == (CALL_FAILED, [1])
    assert result.returncode != 0


def test_limits(run):
    result, reports = run("many_bad_sends", ranks=1,
                          env={"VT_CHECK_MAX_ERRORS": 4, "VT_CHECK_SUPPRESSION_LIMIT": 2})
    assert [report.description[0].split()[1] for report in reports] == ["1", "2", "4"]
    assert "4 errors, limit CHECK-MAX-ERRORS reached" in result.stderr
    assert tallies(result.stderr) == {CALL_FAILED: (4, 0)}


@pytest.mark.parametrize("env, fails", [({}, False), ({"VT_CHECK_FAIL_ON_WARNINGS": "on"}, True),
                                        ({"VT_CHECK_MAX_REPORTS": 1}, True)])
def test_warnings_fail_a_run_only_if_asked(run, env, fails):
    result, (report,) = run("leak", env=env)
    assert (report.check, report.severity, report.ranks) == (LEAK, "warning", [0, 1])
    assert (result.returncode != 0) == fails


def test_the_failing_status_does_not_cut_other_ranks_short(run):
    result, _ = run("leak", "late_results", env={"VT_CHECK_FAIL_ON_WARNINGS": "on"},
                    launcher_env={"OMPI_MCA_odls_base_sigkill_timeout": "0"})
    assert result.returncode == 1
    assert sorted(result.stdout.splitlines()) == ["finished", "rank 1 has written its results"]


def test_json_junit_and_the_trace(run, veritrace):
    files = {"VT_CHECK_JSON": "out.json", "VT_CHECK_JUNIT": "out.xml", "VT_CHECK_TRACING": "on"}
    result, _ = run("odd_name", "leak", env=GO_ON | files)
    name = "GLOBAL:COLLECTIVE:ROOT_MISMATCH"

    document = json.loads(Path("out.json").read_text())
    assert [document[key] for key in ("complete", "errors", "warnings")] == [True, 1, 2]
    mismatch, leak = document["reports"]
    assert (mismatch["check"], leak["check"], leak["ranks"]) == (name, LEAK, "0-1")
    assert '<a href="x">&' in mismatch["text"]
    assert [(call["ranks"], call["function"], call["stack"][0]["function"])
            for call in mismatch["calls"]] == [(rank, "MPI_Bcast", "odd_name") for rank in "01"]

    cases = ElementTree.parse("out.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in cases] == [name]
    assert '<a href="x">&' in cases[0].find("failure").text

    assert veritrace("events", "--format", "csv", result.trace).stdout.count(name) == 1
    assert name in veritrace("summary", result.trace).stdout


def test_the_printed_suppression_hides_its_report(run):
    result, _ = run("leak", env={"VT_CHECK_PRINT_SUPPRESSIONS": "on"}, ranks=1)
    (rule,) = re.findall(r"to suppress this report, add: (.*)", result.stderr)
    assert rule == (f"{LEAK} at:endings.c:{line_of(SOURCE, 'MPI_Type_contiguous')} "
                    f"at:scenario.h:{line_of('core/scenario.h', 'scenario->run()')}")
    Path("a.supp").write_text(f"# known\r\n{rule}\r\nNO:SUCH:CHECK *\n")
    Path("b.supp").write_text("LOCAL:** file:other.c")
    result, reports = run("leak", "bad_send", ranks=1,
                          env=GO_ON | {"VT_CHECK_SUPPRESSIONS": "a.supp:b.supp:c.supp"})
    assert [report.check for report in reports] == [CALL_FAILED]
    assert "1 report matched a suppression file" in result.stderr
    assert "a.supp:3: line ignored" in result.stderr
    assert "cannot read the suppression file c.supp" in result.stderr


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_gdb_stops_at_the_breakpoint(mpi):
    preload = f"{SANITIZER or ''}:{library('VTmc')}"  # not for gdb, which hangs with a sanitizer
    commands = ["set breakpoint pending on", f"set environment LD_PRELOAD={preload}",
                "break MessageCheckingBreakpoint", "run", "backtrace", "continue"]
    gdb = ["env", "-u", "LD_PRELOAD", "gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off",
           *(word for command in commands for word in ("-ex", command))]
    result = mpi.run([*gdb, "--args", mpi.compile(SOURCE), "bad_send"], ranks=1, check=False,
                     env=GO_ON)
    assert re.search(rf'MessageCheckingBreakpoint \(check=\S+ "{CALL_FAILED}"', result.stdout), \
        str(result)
    assert re.search(rf"bad_send \(\) at \S+:{line_of(SOURCE, 'the send')}\n", result.stdout)
    assert [report.check for report in parse(result.stderr)] == [CALL_FAILED]


@pytest.mark.parametrize("way, size", [("destructor", 2), ("session", 2), ("spawn", 3)])
def test_legal_ways_to_start_and_end(mpi, way, size):
    if ((way, mpi.name) in (("session", "openmpi"), ("spawn", "mpich"))
            and not os.environ.get("VERITRACE_MPIS")):
        pytest.skip(f"Debian's {mpi.name} cannot do this")
    launcher_env = {"LD_PRELOAD": library("VTmc"), "OMPI_MCA_btl": "self,vader,tcp"}
    result, _ = check(mpi, mpi.compile("core/outside_the_world.c"), args=[way],
                      launcher_env=launcher_env if way == "spawn" else None)
    assert_clean(result)
    assert result.stdout == f"size {size}\n"


@pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer needs its address space")
@pytest.mark.parametrize("strict", ["off", "on"])
def test_without_memory_checking_stops_and_the_job_goes_on(mpi, strict):
    program = mpi.compile("core/no_memory.c", flags=["-Wno-stringop-overflow"])
    result, reports = check(mpi, program, args=["runs_out"], ranks=3, timeout=40,
                            env={"VT_CHECK_JSON": "out.json", "VT_CHECK_STRICT": strict})
    assert (result.stdout, result.returncode, reports) == ("finished\n", 0, []), str(result)
    assert result.stderr.count("WARNING: out of memory: checking stops on all ranks") == 1
    assert CLEAN not in result.stderr
    document = json.loads(Path("out.json").read_text())
    assert (document["complete"], document["unchecked"]) == (
        False, "it stopped when rank 2 had no memory left")


@pytest.mark.parametrize("program", [["true"], ["sh", "-c", "cd /; env true; :"]])
def test_a_run_without_mpi_fails_and_writes_its_files(veritrace, program):
    result = veritrace("check", "--check-json", "out.json", "--check-junit", "out.xml", *program,
                       check=False)
    reason = f"{program[0]} never initialised MPI"
    assert result.returncode == 1
    assert result.stderr.startswith(f"[0] ERROR: nothing was checked: {reason}")
    document = json.loads(Path("out.json").read_text())
    assert not document["complete"] and document["unchecked"].startswith(reason)
    (failure,) = ElementTree.parse("out.xml").findall(".//failure")
    assert failure.get("message").startswith(reason)


def test_scripts_and_helper_programs_keep_their_status(mpi, veritrace):
    script = ["sh", "-c", f"env true && {mpi.compile(SOURCE)} && bash -c true && env echo done"]
    for result in mpi.run([veritrace.path, "check", *script]), check(mpi, script)[0]:
        assert_clean(result)
        assert result.stdout.count("done") == 2


def test_a_relinked_program_is_checked(mpi):
    result = mpi.run(mpi.compile(SOURCE, relink="VTmc"), args=["bad_send"], ranks=1, check=False)
    assert [report.check for report in parse(result.stderr)] == [CALL_FAILED]


def test_a_run_with_every_check_off_does_not_pass(mpi):
    result = mpi.run(mpi.compile(SOURCE), args=["odd_name"], preload="VTmc", check=False,
                     env={"VT_CHECK": "** off", "VT_CHECK_JSON": "report.json"})
    assert result.returncode == 1
    assert "nothing was checked" in result.stderr
    assert "without finding any problems" not in result.stderr
    assert "every check off" in json.loads(Path("report.json").read_text())["unchecked"]


def test_ranks_with_other_programs_and_checks_follow_rank_0(mpi):
    program = mpi.compile(SOURCE)
    other = shutil.copy(program, Path.cwd() / "other")
    second = [":", "-n", 1, "env", f"LD_PRELOAD={library('VTmc')}:{SANITIZER or ''}",
              "VT_CHECK=** off", other]
    result, (report,) = check(mpi, [program, "odd_name", *second, "odd_name"], ranks=1)
    assert "all use those of rank 0" in result.stderr
    assert [call.frames[0].function for call in report.calls] == ["odd_name"] * 2
