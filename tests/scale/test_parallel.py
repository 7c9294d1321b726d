"""With --parallel a command prints the same bytes as without, and fails with one message."""

import shutil
from pathlib import Path

import pytest

from analyzer.planted import Trace
from harness import LONG
from scale.hosts import simulated_hosts

COMMANDS = ["summary", "functions", "messages", "collectives", "waits", "report"]
RANKS, STEPS = 200, 12  # enough ranks for three processes to match messages
SERIAL = {}  # the outputs without --parallel, which are the same for each MPI and each count


@pytest.fixture(scope="module")
def planted():
    """A halo exchange and a sum in each step. The late rank and the source lines vary."""
    trace = Trace(RANKS, hosts=[f"node{rank // 32}" for rank in range(RANKS)])
    for rank, process in enumerate(trace):
        for step in range(STEPS):
            at = 10 * step + 1
            late = rank == 71 * step % RANKS
            receive = process.irecv(at, source=(rank - 67) % RANKS, line=10 + rank // 90)
            send = process.isend(at + late / 2, to=(rank + 67) % RANKS, line=20)
            process.wait(at + late / 2, at + 1, receive, send, line=21, name="MPI_Waitall")
            process.collective("Allreduce", at + (6 if late else 2), at + 7, line=22)
    return trace.write(file_per_rank=True)


@pytest.fixture(scope="module")
def recorded(mpi, tmp_path_factory):
    return mpi.run(mpi.compile("programs/mixed.c"), ranks=3, preload="VT",
                   env={"VT_SAMPLE": "on"}, cwd=tmp_path_factory.mktemp("mixed")).trace


def assert_same(mpi, veritrace, processes, command, *args, **options):
    def output(run, name):
        if command != "report":
            return run(command, *args).stdout
        run(command, *args, "-o", name)
        return Path(name).read_text()

    def run_parallel(*words):
        result = mpi.run([veritrace.path, *words, "--parallel"], ranks=processes, **options)
        assert "veritrace" not in result.stderr
        return result

    key = command, args
    if key not in SERIAL:
        SERIAL[key] = output(veritrace, "one.html")
    assert output(run_parallel, "many.html") == SERIAL[key] != ""


@pytest.mark.parametrize("processes", [1, 2, 3, 7] if LONG else [3])
@pytest.mark.parametrize("command", COMMANDS)
def test_many_ranks(mpi, veritrace, planted, command, processes):
    assert_same(mpi, veritrace, processes, command, planted)


@pytest.mark.parametrize(("command", "processes"), [("summary", 2), ("report", 4)])
def test_recorded_trace_even_with_more_processes_than_ranks(mpi, veritrace, recorded, command,
                                                            processes):
    assert_same(mpi, veritrace, processes, command, recorded)


def test_part_of_two_traces(mpi, veritrace, planted):
    assert_same(mpi, veritrace, 2, "report", planted, planted, "--ranks", "90-150",
                "--start", "0.012", "--end", "0.04")


@pytest.mark.parametrize("command", ["waits", "messages"])
def test_late_interval_of_some_ranks(mpi, veritrace, planted, command):
    assert_same(mpi, veritrace, 3, command, planted, "--ranks", "60-70", "--start", "0.102")


def test_reports_of_the_checker_come_from_all_processes(mpi, veritrace):
    trace = Trace(3)
    for rank in trace:
        rank.definitions.put("PROPERTY", text="reports=1")
        rank.put("REPORT", rank.id_of("STRING", "LOCAL:TEST"), 1,
                 rank.id_of("STRING", f"fault {rank.rank}"), at=10 - rank.rank)
    result = mpi.run([veritrace.path, "summary", "--parallel", trace.write()], ranks=3)
    assert "3, first on rank 2: fault 2" in result.stdout


def test_simulated_hosts(mpi, veritrace, planted, tmp_path):
    with simulated_hosts(3, tmp_path) as hosts:
        for command in COMMANDS if LONG else ["summary"]:
            assert_same(mpi, veritrace, 3, command, planted, **hosts.options(mpi))


def test_without_a_launcher_one_process_does_it_all(veritrace, planted):
    assert veritrace("waits", "--parallel", planted).stdout == veritrace("waits", planted).stdout


def own_lines(result):
    return [line for line in result.stderr.splitlines() if line.startswith("veritrace")]


@pytest.mark.parametrize("damage", ["flipped", "missing"] if LONG else ["flipped"])
def test_damaged_file_is_reported_as_without_the_flag(mpi, veritrace, planted, damage):
    for file in planted.parent.glob("planted.stf*"):
        shutil.copy(file, ".")
    (file,) = Path().glob("planted.stf.*.node.180")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xff
    file.write_bytes(content)
    if damage == "missing":
        file.unlink()
    alone = veritrace("summary", "planted.stf", check=False)
    together = mpi.run([veritrace.path, "summary", "--parallel", "planted.stf"], ranks=3,
                       check=False)
    assert own_lines(together) == own_lines(alone) != []
    assert (together.stdout, together.returncode != 0) == (alone.stdout, alone.returncode != 0)


def run_with_odd_process(mpi, veritrace, odd, *args):
    """Process 1 of 3 runs the shell command `odd` first."""
    script = f'if [ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 1 ]; then {odd}; fi; exec "$@"'
    return mpi.run(["sh", "-c", script, "sh", veritrace.path, *args, "--parallel"], ranks=3,
                   check=False)


def test_process_that_does_not_see_the_trace(mpi, veritrace, planted):
    Path("elsewhere").mkdir()
    for file in planted.parent.glob("planted.stf*"):
        shutil.copy(file, ".")
    result = run_with_odd_process(mpi, veritrace, "cd elsewhere", "waits", "planted.stf")
    (line,) = own_lines(result)
    assert result.returncode != 0 and result.stdout == "" and "planted.stf" in line


def test_process_that_fails_alone(mpi, veritrace, planted):
    result = run_with_odd_process(mpi, veritrace, 'set -- "$@" --ranks 999', "summary", planted)
    (line,) = own_lines(result)
    assert result.returncode != 0 and result.stdout == "" and "999" in line


def test_report_that_cannot_be_written(mpi, veritrace, planted):
    result = mpi.run([veritrace.path, "report", "--parallel", planted, "-o", "no/report.html"],
                     ranks=2, check=False)
    (line,) = own_lines(result)
    assert result.returncode != 0 and "no/report.html" in line
