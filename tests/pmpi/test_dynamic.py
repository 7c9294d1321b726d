"""Jobs that spawn others or connect to them, under the tracer and the checker."""

import contextlib
import itertools
import shutil
from pathlib import Path

import pytest

from checker.reports import CLEAN, assert_clean, line_of, parse
from harness import job
from harness.mpi import LAUNCHER_ENVIRONMENT
from harness.paths import environment

BETWEEN_JOBS = {"OMPI_MCA_btl": "self,vader,tcp", "MPIR_CVAR_CH4_NETMOD": "ofi",
                "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
TWO_JOBS = "tests/checker/p2p/two_jobs.c"
HARD = "GLOBAL:DEADLOCK:HARD"
SUM = 20 + 21 + 1 + 2


@pytest.fixture(scope="module")
def compiled(mpi, tmp_path_factory):
    program = mpi.compile("programs/dynamic.c")
    if mpi.name != "openmpi" and run(mpi, [program, "spawn", program], check=False,
                                     cwd=tmp_path_factory.mktemp("plain")).returncode != 0:
        pytest.skip("this MPICH has no dynamic processes")
    return program


@pytest.fixture
def program(compiled):
    return Path(shutil.copy(compiled, ".")).resolve()


def run(mpi, command, **options):
    return mpi.run(command, launcher_env=BETWEEN_JOBS, timeout=60, **options)


def calls(veritrace, trace):
    veritrace("verify", trace)
    return {row["function"]: row["calls"] for row in veritrace.csv("functions", trace)}


@pytest.mark.parametrize("way, command", [("spawn", "dynamic"), ("multiple", "./dynamic")])
def test_children_get_the_tracer_and_its_flags(mpi, program, veritrace, way, command):
    result = run(mpi, [veritrace.path, "record", "--logfile-name", "family",
                       "--symbol", "MPI_Allreduce off", program, way, command])
    assert sorted(result.stdout.splitlines()) == [f"parent {SUM}", f"two words {SUM}"]
    (of_children,) = result.folder.glob("family.spawn-*.stf")
    parent, children = calls(veritrace, "family.stf"), calls(veritrace, of_children)
    assert parent["MPI_Send"] == children["MPI_Recv"] == 2
    assert "MPI_Recv" not in parent and "MPI_Allreduce" not in children


def test_children_can_be_left_alone(mpi, program, veritrace):
    result = run(mpi, [veritrace.path, "record", "--follow-spawn=off", program, "spawn", program])
    assert f"two words {SUM}" in result.stdout
    assert calls(veritrace, result.trace)["MPI_Comm_spawn"] == 2


def test_a_missing_command_is_left_to_mpi(mpi, program, veritrace):
    if mpi.name != "openmpi":
        pytest.skip("MPICH waits for ever for a command that it cannot start")
    result = run(mpi, [veritrace.path, "record", program, "spawn", "./absent"], check=False)
    assert result.returncode != 0 and "cannot tell where ./absent is" in result.stderr
    assert "/usr/bin/env" not in result.output


def test_children_are_checked(mpi, program, veritrace):
    command = [veritrace.path, "check", program, "spawn", program]
    result = run(mpi, command)
    assert f"two words {SUM}" in result.stdout and result.stderr.count(CLEAN) == 2
    result = mpi.run(command, launcher_env=BETWEEN_JOBS | {"WRONG": 1}, check=False)
    assert {report.check for report in parse(result.stderr)} == {"LOCAL:MPI:CALL_FAILED"}
    assert result.returncode != 0


@pytest.fixture
def start_connectable(mpi, tmp_path):
    """Starts a job that can connect to the others that it starts."""
    address = tmp_path / "address"
    with contextlib.ExitStack() as stack:
        options = {"launcher_env": BETWEEN_JOBS, "timeout": 60}
        if mpi.name == "openmpi":
            if mpi.launches_with_prrte:
                pytest.skip("only Open MPI 4 has ompi-server")
            broker = stack.enter_context(job.Job(
                [mpi.command("ompi-server"), "--no-daemonize", "--report-uri", address],
                env=environment(LAUNCHER_ENVIRONMENT[mpi.name] | {"TMPDIR": tmp_path})))
            broker.wait_until(lambda: address.exists() and address.read_text().strip())
            options["launcher_args"] = ["--ompi-server", f"file:{address}"]

        yield lambda command, **more: stack.enter_context(mpi.start(command, **options, **more))


@pytest.fixture
def connected(start_connectable, program):
    """Runs a server, and a client after another, each behind its own command."""
    def run_all(server_command, *client_commands):
        server = start_connectable([*server_command, program, "accept", len(client_commands)])
        server.wait_for_output("listening")
        clients = [start_connectable([*command, program, "connect"]).wait(check=True)
                   for command in client_commands]
        assert all(client.stdout == f"client {SUM}\n" for client in clients)
        return server.wait(check=True), *clients
    return run_all


def test_connected_jobs_of_one_program_keep_their_traces(connected, veritrace):
    record = [veritrace.path, "record"]
    connected(record, record, record)
    assert calls(veritrace, "dynamic.stf")["MPI_Comm_accept"] == 4
    for name in ("dynamic-2.stf", "dynamic-3.stf"):
        assert calls(veritrace, name)["MPI_Comm_connect"] == 2


def test_a_checked_job_connects_to_any_other(connected, veritrace):
    check = [veritrace.path, "check"]
    server, checked, _ = connected(check, check, [])
    assert CLEAN in server.stderr and CLEAN in checked.stderr


@pytest.fixture
def two_jobs(mpi, compiled, veritrace):
    return [veritrace.path, "check", mpi.compile(TWO_JOBS)]


def assert_deadlock(result, functions):
    """Either job may end the other before that has made its own report."""
    reports = parse(result.stderr)
    assert {report.check for report in reports} == {HARD} and result.returncode != 0, str(result)
    for report in reports:
        assert "and none can go on.\nRank 1000 + n stands for rank n of a connected" in report.text
        assert sorted(call.function for call in report.calls) == sorted(functions), str(result)
        assert all(call.line == line_of(TWO_JOBS, "the receive")
                   for call in report.calls if call.function == "MPI_Recv"), str(result)
    return reports[0]


@pytest.mark.parametrize("scenario, ranks, functions", [
    ("wrong_tag", 1, ["MPI_Ssend", "MPI_Recv"]),
    ("first_job_finalizes", 1, ["MPI_Finalize", "MPI_Recv"]),
    ("through_the_world", 2, ["MPI_Barrier", "MPI_Recv", "MPI_Bcast"]),
])
def test_a_deadlock_with_a_spawned_job_is_proved(mpi, two_jobs, scenario, ranks, functions):
    child = mpi.compile(TWO_JOBS, flags=["-O0"], name="child")  # its code has other addresses
    assert_deadlock(run(mpi, [*two_jobs, "spawn", scenario], ranks=ranks, env={"CHILD": child},
                        check=False), functions)


def test_a_deadlock_between_connected_jobs_ends_both(start_connectable, two_jobs):
    scenarios = ["derived_communicators", "both_receive"]
    server = start_connectable([*two_jobs, "accept", *scenarios], ranks=1)
    server.wait_for_output("listening")
    client = start_connectable([*two_jobs, "connect", *scenarios], ranks=1)
    for side in server, client:
        report = assert_deadlock(side.wait(), ["MPI_Recv"] * 2)
        assert "0 -> 1000 -> 0" in report.text
        assert [call.ranks for call in report.calls] == [[0], [1000]]


def test_collectives_that_differ_between_jobs_end_them(mpi, two_jobs):
    result = run(mpi, [*two_jobs, "spawn", "collectives_differ"], ranks=1, check=False)
    found = {(report.check, report.calls[0].function, report.calls[0].introduction)
             for report in parse(result.stderr)}
    assert found and result.returncode != 0, str(result)
    assert found <= {("GLOBAL:COLLECTIVE:OPERATION_MISMATCH", own,
                      f"Another rank calls {other}, and this one:")
                     for own, other in itertools.permutations(["MPI_Bcast", "MPI_Barrier"])}


@pytest.mark.parametrize("scenario, function", [("fences_cross", "MPI_Win_fence"),
                                                ("closes_cross", "MPI_File_close")])
def test_a_hang_on_a_window_or_file_of_two_jobs_gives_a_warning(mpi, two_jobs, scenario, function):
    with mpi.start([*two_jobs, "spawn", scenario], ranks=1, launcher_env=BETWEEN_JOBS,
                   env={"VT_DEADLOCK_WARNING": "0.3s"}) as started:
        started.wait_for_output(f"WARNING:       {function}(")


@pytest.mark.parametrize("strict", ["off", "on"])
def test_legal_traffic_with_spawned_jobs_is_silent(mpi, two_jobs, strict):
    scenarios = ["derived_communicators"] + ["slow_partner"] * (strict == "off")
    result = run(mpi, [*two_jobs, "spawn", *scenarios], env={"VT_CHECK_STRICT": strict})
    assert_clean(result)
    assert result.stdout.count("finished") == result.stderr.count(CLEAN) == 1 + len(scenarios)


def test_a_free_does_not_wait_for_the_other_job(mpi, two_jobs):
    scenarios = ["frees_around_a_message", "only_the_first_frees", "only_the_second_frees"]
    result = run(mpi, [*two_jobs, "spawn", *scenarios])
    assert result.stdout.count("finished") == 1 + len(scenarios)
    assert [(report.check, report.calls[0].function) for report in parse(result.stderr)] == [
        ("LOCAL:COMM:NOT_FREED", "MPI_Comm_spawn")], str(result)


def test_a_client_that_frees_late_ends_before_its_server(start_connectable, two_jobs):
    """The server is in its next accept by then."""
    server = start_connectable([*two_jobs, "accept", *["second_frees_late"] * 2], ranks=1)
    server.wait_for_output("listening")
    for _ in range(2):
        client = start_connectable([*two_jobs, "connect", "second_frees_late"], ranks=1)
        assert_clean(client.wait(check=True))
    assert_clean(server.wait(check=True))


def test_a_child_that_drops_the_checker_is_left_alone(mpi, two_jobs):
    child = Path("child").resolve()
    child.write_text(f'#!/bin/sh\nLD_PRELOAD= exec {two_jobs[-1]} "$@"\n')
    child.chmod(0o755)
    result = run(mpi, [*two_jobs, "spawn", "derived_communicators"], ranks=1, env={"CHILD": child})
    assert_clean(result)
    assert (result.stdout.count("finished"), result.stderr.count(CLEAN)) == (2, 1)
