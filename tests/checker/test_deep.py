"""Buffers against variables, one-sided calls, files, races and threads, with all checks on."""

import functools
import re
import shutil

import pytest

from checker.reports import GO_ON, assert_clean, check, line_of, parse
from checker.scenarios import build, scenarios_in
from harness.job import run as run_command
from harness.paths import PREFIX, SANITIZER, environment, source_file

MEMORY, WINDOWS, FILES, RACES = (f"deep/{name}.c" for name in "memory windows files races".split())
RANKS = {MEMORY: 1, WINDOWS: 3, FILES: 2, RACES: 3}
STRICT = {"VT_CHECK_STRICT": "on"}

BOUNDS, TYPE = "LOCAL:MEMORY:OUT_OF_BOUNDS", "LOCAL:MEMORY:TYPE_MISMATCH"
ACCESS, EPOCH, RACE = "LOCAL:MEMORY:ILLEGAL_ACCESS", "LOCAL:RMA:EPOCH", "GLOBAL:RMA:RACE"
IO, THREAD, HARD = "LOCAL:IO:ILLEGAL_CALL", "LOCAL:THREAD:LEVEL", "GLOBAL:DEADLOCK:HARD"
OPERATION = "GLOBAL:COLLECTIVE:OPERATION_MISMATCH"
PARAMETER = "GLOBAL:COLLECTIVE:INVALID_PARAMETER"

EXPECTED = {
    MEMORY: {
        "past_a_local": (BOUNDS, "error", "4 bytes past the end of the variable few of 16 bytes"),
        "address_of_a_pointer": (BOUNDS, "error", "the variable block of 8 bytes"),
        "past_a_global": (BOUNDS, "error", "the variable table of 64 bytes"),
        "past_a_block": (BOUNDS, "error", "1 byte past the end of a heap block of 100003 bytes"),
        "past_the_frame": (BOUNDS, "error", "the variable few of 8 bytes"),
        "strided_past_a_block": (BOUNDS, "error", "4 bytes past the end of a heap block of 36"),
        "negative_displacement": (BOUNDS, "error", "begins 4 bytes before the start"),
        "roomy_receive": (BOUNDS, "warning", "MPI may write"),
        "freed_early": (BOUNDS, "error", "a heap block of 16 bytes, which was freed"),
        "returned_early": (BOUNDS, "error", "local of 8 bytes, whose function returned"),
        "doubles_as_ints": (TYPE, "warning", "MPI_INT at byte 0 of the variable values"),
        "global_as_floats": (TYPE, "warning", "where it has double"),
        "block_as_longs": (TYPE, "warning", "MPI_LONG at byte 0 of the data that block stands "
                           "for, where the declaration has double"),
        "longs_as_a_pair": (TYPE, "warning", "MPI_INT at byte 8"),
        "wrong_offset": (TYPE, "warning", "MPI_DOUBLE at byte 4 of the variable one of 16 bytes, "
                                          "where it has padding"),
        "written_while_pending": (ACCESS, "error", "wrote to"),
        "pages_read_while_pending": (ACCESS, "warning", "read or wrote"),
        "given_up_receive": ("LOCAL:REQUEST:PREMATURE_FREE", "warning", ""),
    },
    WINDOWS: {
        "no_epoch": (EPOCH, "error", "MPI_Accumulate is called outside an epoch"),
        "after_nosucceed": (EPOCH, "error", "after MPI_MODE_NOSUCCEED"),
        "other_target": (EPOCH, "error", "not locked"),
        "locked_twice": (EPOCH, "error", "already locked"),
        "unlock_alone": (EPOCH, "error", "has not locked"),
        "flush_alone": (EPOCH, "error", "not locked"),
        "wait_alone": (EPOCH, "error", "without MPI_Win_post"),
        "lock_in_fence": (EPOCH, "error", "waits for the MPI_Win_fence"),
        "false_noprecede": (EPOCH, "error", "MPI_MODE_NOPRECEDE"),
        "false_noput": (EPOCH, "error", "MPI_MODE_NOPUT"),
        "false_nostore": (EPOCH, "warning", "byte 160"),
        "assertions_differ": (PARAMETER, "error", "MPI_MODE_NOSUCCEED is asserted"),
        "outside_the_group": (EPOCH, "error", "outside the group"),
        "past_the_window": ("GLOBAL:RMA:OUT_OF_BOUNDS", "error", "bytes 256 to 259 of rank 1"),
        "not_attached": ("GLOBAL:RMA:OUT_OF_BOUNDS", "error", "attached"),
        "window_too_large": (BOUNDS, "warning", "the variable memory of 256 bytes"),
        "ends_differ": ("GLOBAL:MSG:DATATYPE:MISMATCH", "error", "MPI_UNSIGNED"),
        "not_as_declared": (TYPE, "warning", "window of rank 1, where it has an integer"),
        "origin_changed": ("LOCAL:MEMORY:ILLEGAL_MODIFICATION", "error", "changed"),
        "result_changed": (ACCESS, "error", "wrote to"),
        "result_reused": ("LOCAL:MEMORY:OVERLAP", "warning", "still owns"),
        "two_puts": (RACE, "warning", "byte 20 of the window of rank 0"),
        "put_and_get": (RACE, "warning", "Rank 2 reads it"),
        "far_apart_in_time": (RACE, "warning", "Rank 2 writes it"),
        "only_flushed_locally": (RACE, "warning", "Rank 1 reads it"),
        "told_too_early": (RACE, "warning", "Rank 1 writes it"),
        "store_and_get": (RACE, "warning", "Rank 0 changes it"),
        "receive_and_put": (RACE, "warning", "Rank 0 has MPI write it"),
        "after_another_lock": (RACE, "warning", "Rank 2 writes it"),
        "put_arrives_first": (RACE, "warning", "Rank 1 has MPI read it"),
    },
    FILES: {
        "modes_differ": (PARAMETER, "error", "The access mode is MPI_MODE_WRONLY"),
        "created_read_only": (IO, "warning", "cannot go with"),
        "written_read_only": (IO, "warning", "has MPI_MODE_RDONLY"),
        "sizes_differ": (PARAMETER, "error", "The size is 1"),
        "decreasing_view": (IO, "warning", "decrease"),
        "not_the_etype": (IO, "warning", "etype, 1 x MPI_FLOAT"),
        "read_and_write": (OPERATION, "error", "a file on COMM_WORLD"),
        "end_alone": (IO, "error", "No split"),
        "overlapping_writes": ("GLOBAL:IO:RACE", "warning", "byte 4 "),
        "overlapping_views": ("GLOBAL:IO:RACE", "warning", "Rank 1 writes it"),
    },
    RACES: {
        "lucky_order": ("GLOBAL:MSG:RACE", "warning", "a later receive asks for"),
        "other_type": ("GLOBAL:MSG:RACE", "warning", "does not suit it"),
    },
}

LOOSE = ["-fallow-argument-mismatch", "-w"]
VARIANTS = [("-O0",), ("-O2",), ("-O0", "-g0"), ("-O2", "-g0")]


def program(mpi, source, flags=("-O0",)):
    return build(mpi, source, [*flags, "-w"])


def run(mpi, source, *scenarios, flags=("-O0",), env=None, ranks=None):
    return check(mpi, program(mpi, source, flags), ranks=ranks or RANKS[source], args=scenarios,
                 env={**STRICT, **(env or {})})


@functools.cache
def wrong_job(mpi, source, flags=("-O0",)):
    return run(mpi, source, *EXPECTED[source], flags=flags, env=GO_ON)


def reports_of(job, scenario):
    return [report for report in job[1] if report.within(scenario)
            or report.within(f"{scenario}_body")]


@pytest.mark.parametrize("source", EXPECTED)
def test_each_fault_gives_its_report(mpi, source):
    job = wrong_job(mpi, source)
    assert "finished" in job[0].stdout, str(job[0])
    for scenario, (name, severity, text) in EXPECTED[source].items():
        found = reports_of(job, scenario)
        assert {(report.check, report.severity) for report in found} == {(name, severity)}, (
            scenario, str(job[0]))
        assert text in found[0].text, (scenario, found[0].text)


@pytest.mark.parametrize("source, flags", [(source, VARIANTS[0]) for source in EXPECTED] +
                         [(MEMORY, flags) for flags in VARIANTS[1:]] + [(WINDOWS, VARIANTS[1])])
def test_legal_neighbours_stay_silent(mpi, source, flags):
    names = re.findall(r"\((ok_\w+)", source_file(source).read_text())
    assert names
    assert_clean(run(mpi, source, *names, flags=flags)[0])


def test_optimised_code_keeps_its_variables(mpi):
    """The program's source file is not where its debug information says."""
    job = wrong_job(mpi, MEMORY, ("-O2", f"-fdebug-prefix-map={source_file(MEMORY).parent}=/gone"))
    for scenario in ["past_a_local", "past_a_global", "past_a_block", "doubles_as_ints"]:
        assert any(EXPECTED[MEMORY][scenario][2] in report.text for report in job[1]), scenario


def test_without_debug_information_sizes_come_from_symbols_and_frames(mpi):
    _, reports = run(mpi, MEMORY, "past_a_global", "past_a_block", "past_the_frame",
                     "doubles_as_ints", flags=("-O0", "-g0"), env=GO_ON)
    assert [re.search(r"end of (\w+ \w+ \w+)", report.text)[1] for report in reports] == [
        "the variable table", "a heap block", "the stack frame"]


def test_calls_that_the_compiler_has_merged_stay_silent(mpi):
    assert_clean(run(mpi, MEMORY, "ok_merged_calls", flags=("-Os",))[0])


@pytest.mark.skipif(bool(SANITIZER), reason="the sanitizer replaces the allocator")
@pytest.mark.parametrize("kind", ["OWN_MALLOC", "LIKE_JEMALLOC"])
def test_blocks_that_go_unseen_raise_no_alarm(mpi, kind):
    legal = mpi.compile("deep/allocator.c", flags=["-O0", "-rdynamic", f"-D{kind}"])
    assert_clean(check(mpi, legal, ranks=1)[0])


@pytest.mark.skipif(not shutil.which("clang"), reason="clang is not installed")
def test_clang_gives_the_types_of_globals(mpi):
    run_command([mpi.command("mpicc"), "-g", "-w", "-pthread", source_file(MEMORY), "-o", "app"],
                env=environment({"OMPI_CC": "clang", "MPICH_CC": "clang"}))
    _, reports = check(mpi, "./app", args=["global_as_floats"], ranks=1)
    assert [report.check for report in reports] == [TYPE]


def test_fortran_variables(mpi):
    for flags in VARIANTS[:2]:
        legal = mpi.compile("deep/memory.f90", flags=[*flags, *LOOSE])
        assert_clean(check(mpi, legal, ranks=1, env=STRICT)[0])
    _, reports = check(mpi, mpi.compile("deep/memory.f90", flags=["-O0", *LOOSE]), ranks=1,
                       args=["wrong"], env=GO_ON)
    assert [report.check for report in reports] == [TYPE, TYPE, BOUNDS]
    for report, name in zip(reports, ["fixed", "grown", "counts"]):
        assert f" {name} " in report.text


def test_closed_pages_give_the_guilty_line(mpi):
    (report,) = reports_of(wrong_job(mpi, MEMORY), "pages_read_while_pending")
    assert report.calls[0].line == line_of(MEMORY, "the load")


def test_watchpoints_see_loads(mpi):
    _, reports = run(mpi, MEMORY, "word_read_while_pending")
    if not reports and not has_watchpoints(mpi):
        pytest.skip("this machine gives no watchpoints")
    assert [(report.check, report.calls[0].line) for report in reports] == [
        (ACCESS, line_of(MEMORY, "the load"))]
    _, reports = run(mpi, WINDOWS, "load_and_put")
    assert [(report.check, report.severity) for report in reports] == [(RACE, "warning")]


def has_watchpoints(mpi):
    return mpi.run(mpi.compile("deep/watchpoint.c"), ranks=1, check=False).returncode == 0


@pytest.mark.parametrize("source, scenario, env, names, text", [
    (WINDOWS, "fence_and_receive", {}, [HARD], "join a collective"),
    (WINDOWS, "nobody_posts", {}, [HARD], "rank 1 to call MPI_Win_post"),
    (WINDOWS, "nobody_completes", {}, [HARD], "rank 1 to call MPI_Win_complete"),
    (WINDOWS, "lock_and_receive", {}, [HARD], "rank 0 to unlock"),
    (WINDOWS, "locked_to_the_end", {"VT_CHECK": "LOCAL:WIN:* off"}, [EPOCH], "MPI_Finalize is"),
    (FILES, "sync_and_barrier", {}, [HARD], "join a collective"),
    (FILES, "begun_by_one", {}, [OPERATION], "a file on COMM_WORLD"),
    (FILES, "begun_at_different_times", {}, [OPERATION], "a file on COMM_WORLD"),
    (RACES, "unlucky_order", {}, ["GLOBAL:MSG:RACE", HARD], "waits in vain"),
    (RACES, "from_another_thread", {}, [THREAD], "under MPI_THREAD_SINGLE"),
    (RACES, "two_barriers", {"THREADS": "serialized"}, [THREAD], "MPI_THREAD_SERIALIZED"),
    (RACES, "beside_a_stalled_thread", {"THREADS": "serialized"}, [THREAD], "in MPI at once"),
    (RACES, "two_barriers", {"THREADS": 1}, [THREAD], "in collective calls on COMM_WORLD at once"),
    (RACES, "two_waits", {"THREADS": 1, "VT_CHECK_HOLD": 0}, [THREAD], "one request at once"),
])
def test_a_job_that_cannot_go_on_ends(mpi, source, scenario, env, names, text):
    result, reports = run(mpi, source, scenario, env={"VT_CHECK_TIMEOUT": "0.5s", **env})
    assert list(dict.fromkeys(report.check for report in reports)) == names, str(result)
    assert text in reports[0].text and result.returncode != 0


def test_serialized_threads_may_take_turns(mpi):
    assert_clean(run(mpi, RACES, "in_turn", env={"THREADS": "serialized"})[0])


def test_misused_partitions(mpi):
    if "partitions" not in scenarios_in(mpi, RACES):
        pytest.skip("this MPI has no partitioned calls")
    result, reports = run(mpi, RACES, "partitions", ranks=2, env=GO_ON)
    assert [report.text.split()[1:3] for report in reports] == [
        ["2", "is"], ["0", "is"], ["wait", "can"], ["active", "partitioned"]], str(result)
    assert "finished" in result.stdout


def test_the_costly_checks_need_asking_for(mpi):
    command = [PREFIX / "bin/veritrace", "check", program(mpi, WINDOWS), "two_puts"]
    assert_clean(mpi.run(command[0], args=command[1:], ranks=3))
    result = mpi.run(command[0], args=[command[1], "--strict", *command[2:]], ranks=3, check=False)
    assert [report.check for report in parse(result.stderr)] == [RACE]
    result, reports = check(mpi, command[2], args=["two_puts"], ranks=3,
                            env={"VT_CHECK": "** on", "VT_CHECK_FAIL_ON_WARNINGS": "on"})
    assert [report.check for report in reports] == [RACE] and result.returncode != 0


@pytest.mark.parametrize("scenario, names", [
    ("late_type", ["GLOBAL:MSG:DATATYPE:MISMATCH"]), ("late_deadlock", [HARD]),
    ("late_extra_message", ["GLOBAL:MSG:PENDING"]), ("handles_reused", []),
    ("late_reduction", ["GLOBAL:COLLECTIVE:REDUCTION_OPERATION_MISMATCH"]),
    ("late_send_overrun", [BOUNDS]), ("late_reduction_overrun", [BOUNDS]),
    ("late_barrier", [OPERATION])])
def test_calls_that_repeat_are_still_checked(mpi, scenario, names):
    result, reports = check(mpi, program(mpi, "deep/repeats.c"), args=[scenario])
    assert [report.check for report in reports] == names, str(result)
    assert names or result.returncode == 0
