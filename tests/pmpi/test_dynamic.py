"""Jobs that spawn others or connect to them, under the tracer and the checker."""

import contextlib
import shutil
from pathlib import Path

import pytest

from checker.reports import CLEAN, parse
from harness import job
from harness.mpi import LAUNCHER_ENVIRONMENT
from harness.paths import environment

BETWEEN_JOBS = {"OMPI_MCA_btl": "self,vader,tcp", "MPIR_CVAR_CH4_NETMOD": "ofi",
                "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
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
def connected(mpi, program, tmp_path):
    """Runs a server, and a client after another, each behind its own command."""
    address = tmp_path / "address"
    with contextlib.ExitStack() as stack:
        options = {"launcher_env": BETWEEN_JOBS, "timeout": 60}
        if mpi.name == "openmpi":
            if "OpenRTE" not in job.run([mpi.command("mpiexec"), "--version"],
                                        env=environment()).stdout:
                pytest.skip("only Open MPI 4 has ompi-server")
            broker = stack.enter_context(job.Job(
                [mpi.command("ompi-server"), "--no-daemonize", "--report-uri", address],
                env=environment(LAUNCHER_ENVIRONMENT[mpi.name] | {"TMPDIR": tmp_path})))
            broker.wait_until(lambda: address.exists() and address.read_text().strip())
            options["launcher_args"] = ["--ompi-server", f"file:{address}"]

        def run_all(server_command, *client_commands):
            server = stack.enter_context(
                mpi.start([*server_command, program, "accept", len(client_commands)], **options))
            server.wait_for_output("listening")
            clients = [mpi.run([*command, program, "connect"], **options)
                       for command in client_commands]
            assert all(client.stdout == f"client {SUM}\n" for client in clients)
            return server.wait(check=True), *clients
        yield run_all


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
