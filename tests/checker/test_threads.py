"""Errors between the threads of a rank."""

import functools
import platform
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from checker.reports import CLEAN, GO_ON, assert_clean, check, line_of, parse
from harness.job import run as run_command
from harness.paths import environment, source_file
from status.stalls import under_one_mpi

LEVEL, REGION = "LOCAL:THREAD:LEVEL", "LOCAL:THREAD:PARALLEL_REGION"
CALLS, BUFFER = "LOCAL:THREAD:UNORDERED_CALLS", "LOCAL:THREAD:BUFFER_RACE"
ACCESS, RACE = "LOCAL:MEMORY:ILLEGAL_ACCESS", "GLOBAL:RMA:RACE"
OPENMP = {"OMP_NUM_THREADS": 2, "OMP_WAIT_POLICY": "passive"}
STRICT = {"VT_CHECK_STRICT": "on", **OPENMP}
# A hold ends as soon as the race shows. In a legal program with a thread that spins, it lasts.
PATIENT, HASTY = {"VT_CHECK_HOLD": "20s", **STRICT}, {"VT_CHECK_HOLD": "0.005s", **STRICT}

RACES, NARROW = "threads/races.c", "threads/narrow.c"
ORDERS = "barrier,mutex,join,task,flag"

# For each kind: the check, the severity, some text, and the line that is named, if any.
# Probes come first, as they must not hide later races in windows.
WITH_TWO_CALLERS = {
    "two_probes": (CALLS, "warning", "another thread can take", None),
    "probe_and_receive": (CALLS, "warning", "another thread can take", None),
    "put_and_told": (RACE, "warning", "Rank 1 writes it", None),
    "heard_and_got": (RACE, "warning", "Rank 0 reads it", None),
    "put_and_unlocked": (CALLS, "error", "ends its epoch", None),
    "two_waits": (CALLS, "error", "one request at once", None),
    "freed_comm": (CALLS, "error", "frees a communicator", None),
    "freed_type": (CALLS, "error", "frees a datatype", None),
    "received_and_sent": (BUFFER, "warning", "Two threads give MPI", None),
}
WITH_ONE_CALLER = {
    "sent_and_stored": (BUFFER, "error", "changes byte 252", "the store"),
    "sent_and_stored_inside": (BUFFER, "error", "changes byte 20", None),
    "received_and_stored": (BUFFER, "error", "changes byte 36", None),
    "started_and_stored": (BUFFER, "error", "which MPI is to read", "the store"),
    "received_and_loaded": (BUFFER, "warning", "reads or writes byte 0", "the load"),
    "awaited_and_loaded": (ACCESS, "warning", "read or wrote", "the load"),
    "fetched_and_loaded": (ACCESS, "warning", "read or wrote", "the load"),
    "fenced_and_loaded": (RACE, "warning", "byte 4 of the window", "the load"),
    "fenced_and_stored": (RACE, "warning", "Rank 0 changes it", "the store"),
}
KINDS = {"multiple": WITH_TWO_CALLERS | WITH_ONE_CALLER,
         "funneled": WITH_ONE_CALLER | {
             "cleared_too_late": (RACE, "warning", "Rank 1 writes it", "the store")}}

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs x86-64")


@functools.cache
def has_libomp():
    probe = ["clang", "-fopenmp", "-xc", "/dev/null", "-shared", "-o", "/dev/null"]
    return shutil.which("clang") and run_command(probe, env=environment(),
                                                 check=False).returncode == 0


def compile_with(mpi, compiler, source, *flags):
    run_command([mpi.command("mpicc"), "-g", source_file(source), "-o", "app", *flags],
                env=environment({"OMPI_CC": compiler, "MPICH_CC": compiler}))
    return "./app"


def build(mpi, runtime, source, *flags):
    flags = ["-fopenmp", "-pthread", *flags]
    if runtime == "pthreads":
        return mpi.compile(source, flags=flags[1:])
    if runtime == "libgomp":
        return mpi.compile(source, flags=flags)
    if not has_libomp():
        pytest.skip("clang with libomp is not installed")
    return compile_with(mpi, "clang", source, "-O0", *flags)


@under_one_mpi(1)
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
@under_one_mpi(1)
@pytest.mark.parametrize("runtime", ["libgomp", "libomp"])
def test_only_the_programs_regions_need_a_thread_level(mpi, runtime):
    library = mpi.compile("threads/library.c", flags=["-fopenmp", "-pthread"], shared=True)
    program = build(mpi, runtime, "threads/regions.c", library)
    assert_clean(check(mpi, program, ranks=1, env=OPENMP)[0])
    result, reports = check(mpi, program, args=["wrong"], env=OPENMP)
    assert [(report.check, report.severity, report.ranks) for report in reports] == [
        (REGION, "warning", [0, 1])], str(result)
    assert result.returncode == 0
    assert reports[0].calls[0].line == line_of("threads/regions.c", "argc > 1) {") + 1
    result, _ = check(mpi, program, ranks=1, args=["wrong"], env=OPENMP | {"OMP_THREAD_LIMIT": 1})
    assert CLEAN in result.stderr, str(result)


@needs_x86
@under_one_mpi(0)
def test_regions_are_both_checked_and_traced(mpi, veritrace):
    library = mpi.compile("threads/library.c", flags=["-fopenmp", "-pthread"], shared=True)
    program = build(mpi, "libgomp", "threads/regions.c", library)
    env = OPENMP | {"VT_CHECK_TRACING": "on", "VT_LOGFILE_NAME": "regions.stf"}
    assert_clean(check(mpi, program, ranks=1, env=env)[0])
    result, reports = check(mpi, program, ranks=1, args=["wrong"], env=env)
    line = line_of("threads/regions.c", "argc > 1) {") + 1
    assert [(report.check, report.calls[0].line) for report in reports] == [(REGION, line)], (
        str(result))
    assert f"parallel at regions.c:{line}" in veritrace("events", "regions.stf").stdout


@needs_x86
@under_one_mpi(0)
def test_fortran_regions_need_a_thread_level(mpi):
    program = mpi.compile("threads/regions.f90", flags=["-fopenmp"])
    assert [report.check for report in check(mpi, program, ranks=1, env=OPENMP)[1]] == [REGION]
    assert_clean(check(mpi, program, ranks=1, args=["funneled"], env=OPENMP)[0])


@pytest.fixture
def watchpoints(mpi):
    if run_command([mpi.compile("deep/watchpoint.c")], env=environment(), check=False).returncode:
        pytest.skip("this machine gives no watchpoints")


def check_with_many_reports(mpi, program, **options):
    """A launcher may mix the lines of ranks that print much at once. A file keeps them whole."""
    result, _ = check(mpi, ["sh", "-c", 'exec "$@" 2>>stderr', "sh", program], **options)
    result = replace(result, stderr=result.stderr + Path("stderr").read_text())
    Path("stderr").unlink()
    return result, parse(result.stderr)


def lines_of(report):
    return [call.line for call in report.calls if call.frames]


def is_of_kind(report, kind):
    return any(report.within(f"{kind}_{part}") for part in ["before", "first", "second", "after"])


def find_races(mpi, program, level):
    result, reports = check_with_many_reports(
        mpi, program, args=[level, "nothing", *KINDS[level]], env=PATIENT | GO_ON)
    assert "finished" in result.stdout, str(result)
    for kind, (name, severity, text, marker) in KINDS[level].items():
        found = [report for report in reports if is_of_kind(report, kind)]
        assert {(report.check, report.severity) for report in found} == {(name, severity)}, (
            kind, str(result))
        assert text in found[0].text, (kind, found[0].text)
        assert not marker or line_of(RACES, marker) in lines_of(found[0]), (kind, str(result))


def find_races_but_not_their_neighbours(mpi, runtime):
    program = build(mpi, runtime, RACES)
    find_races(mpi, program, "multiple")
    kinds = ["two_collectives", *KINDS["multiple"]]
    assert_clean(check(mpi, program, args=["multiple", ORDERS, *kinds], env=HASTY)[0])


def test_races_are_found_and_their_ordered_neighbours_are_not(mpi, watchpoints):
    find_races_but_not_their_neighbours(mpi, "libgomp")


@under_one_mpi(0)
def test_races_of_plain_threads(mpi, watchpoints):
    find_races_but_not_their_neighbours(mpi, "pthreads")


@under_one_mpi(1)
def test_races_under_libomp(mpi, watchpoints):
    find_races_but_not_their_neighbours(mpi, "libomp")


@under_one_mpi(0)
def test_races_with_threads_that_do_not_call_mpi(mpi, watchpoints):
    program = build(mpi, "libgomp", RACES)
    find_races(mpi, program, "funneled")
    arguments = ["funneled", "barrier,mutex,join,flag", *WITH_ONE_CALLER]
    assert_clean(check(mpi, program, args=arguments, env=HASTY)[0])


@under_one_mpi(1)
@pytest.mark.parametrize("runtime", ["libgomp", "libomp"])
def test_workers_that_do_not_lag(mpi, watchpoints, runtime):
    source = "threads/no_lag.c"
    result, reports = check(mpi, build(mpi, runtime, source), ranks=1, env=PATIENT | GO_ON)
    assert [(report.check, report.calls[0].line) for report in reports] == [
        (BUFFER, line_of(source, "the store")), (BUFFER, line_of(source, "the load"))], str(result)


@under_one_mpi(1)
def test_a_new_thread_that_does_not_lag(mpi, watchpoints):
    source = "threads/early_thread.c"
    program = build(mpi, "pthreads", source)
    result, reports = check(mpi, program, ranks=1, env=PATIENT)
    assert [(report.check, report.calls[0].line) for report in reports] == [
        (BUFFER, line_of(source, "the store"))], str(result)
    assert_clean(check(mpi, program, ranks=1, args=["joined"], env=PATIENT)[0])


def test_threads_may_do_much_side_by_side(mpi):
    kinds = re.findall(r"KIND\((ok_\w+)", source_file(RACES).read_text())
    assert kinds
    assert_clean(check(mpi, build(mpi, "pthreads", RACES), args=["multiple", "nothing", *kinds],
                       env=STRICT)[0])


@under_one_mpi(1)
@pytest.mark.parametrize("level, kind, text", [
    ("multiple", "two_collectives", "in collective calls on COMM_SELF"),
    ("serialized", "two_calls", "in MPI at once")])
def test_calls_that_do_not_overlap_by_themselves(mpi, level, kind, text):
    program = build(mpi, "libgomp", RACES)
    result, reports = check(mpi, program, ranks=1, args=[level, "nothing", kind], env=PATIENT)
    assert [report.check for report in reports] == [LEVEL] and text in reports[0].text, str(result)
    assert_clean(check(mpi, program, ranks=1, args=[level, ORDERS, kind], env=HASTY)[0])


def test_a_query_beside_another_call_is_only_a_warning(mpi):
    program = build(mpi, "libgomp", RACES)
    kinds = ["two_queries", "query_and_call", "call_and_query"]
    result, reports = check(mpi, program, ranks=1, args=["serialized", "nothing", *kinds],
                            env=PATIENT | {"VT_CHECK_SUPPRESSION_LIMIT": 0})
    assert [(report.check, report.severity) for report in reports] == [(LEVEL, "warning")] * 3, (
        str(result))
    assert {report.calls[0].line for report in reports} == {line_of(RACES, "MPI_Comm_size(")}
    assert result.returncode == 0


@under_one_mpi(1)
def test_a_library_may_make_queries_beside_its_progress_thread(mpi):
    source = "threads/progress.c"
    library = mpi.compile(source, flags=["-pthread"], shared=True)
    program = mpi.compile(source, flags=["-DPROGRAM", library])
    assert_clean(check(mpi, program, ranks=1, env=HASTY)[0])


@under_one_mpi(1)
def test_no_thread_is_held_unless_asked(mpi):
    for env in [OPENMP, STRICT | {"VT_CHECK_HOLD": 0}]:
        assert_clean(check(mpi, build(mpi, "libgomp", RACES), ranks=1, env=env,
                           args=["multiple", "nothing", "sent_and_stored"])[0])


@under_one_mpi(1)
def test_without_watchpoints_the_summary_says_what_is_missing(mpi):
    result, reports = check(mpi, build(mpi, "libgomp", RACES), ranks=1,
                            args=["funneled", "nothing", "received_and_loaded", "sent_and_stored"],
                            env=PATIENT | GO_ON | {"NO_WATCHPOINTS": 1})
    assert [is_of_kind(report, "sent_and_stored") for report in reports] == [True], str(result)
    assert re.search(f"cut short .*{BUFFER}.*no watchpoints, so loads", result.stderr)


@under_one_mpi(0)
def test_fortran_races(mpi, watchpoints):
    source = "threads/races.f90"
    program = mpi.compile(source, flags=["-fopenmp", "-O0"])
    result, reports = check(mpi, program, ranks=1, args=["wrong"], env=PATIENT | GO_ON)
    assert [(report.check, report.calls[0].line) for report in reports] == [
        (BUFFER, line_of(source, "the load")), (BUFFER, line_of(source, "the store"))], str(result)
    assert_clean(check(mpi, program, ranks=1, env=HASTY)[0])


def test_the_targets_loads_race_with_operations_of_any_width(mpi, watchpoints):
    program = mpi.compile(NARROW, flags=["-O0"])
    names = re.findall(r"SCENARIO\((\w+)", source_file(NARROW).read_text())
    result, reports = check_with_many_reports(mpi, program, args=names, env=STRICT)
    assert result.returncode == 0 and {report.check for report in reports} == {RACE}, str(result)
    for name in names:
        lines = {call.line for report in reports if report.within(name)
                 for call in report.calls if not call.function}
        access = (line_of(NARROW, "the store") if name == "get_and_store"
                  else line_of(NARROW, f"({name})") + 2)
        assert lines == (set() if name.startswith("ok_") else {access}), (name, str(result))


@needs_x86
@under_one_mpi(1)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O3", "-O3 -march=native"])
def test_optimised_code_may_load_what_it_does_not_use(mpi, watchpoints, compiler, flags):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    program = compile_with(mpi, compiler, "threads/optimised.c", *flags.split())
    result, reports = check_with_many_reports(mpi, program, env=STRICT)
    assert {(report.check, report.within("sum_all")) for report in reports} == {
        (ACCESS, True), (RACE, True)}, str(result)


def test_random_legal_programs_stay_silent_and_compute_the_same(mpi):
    seed = len(mpi.name)  # one program for each MPI
    program = mpi.compile("threads/random_hybrid.c", flags=["-pthread", "-O2"])
    result, _ = check(mpi, program, args=[seed], env=HASTY)
    assert_clean(result)
    assert result.stdout == mpi.run(program, args=[seed]).stdout
