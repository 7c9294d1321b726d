"""Settings in running jobs: the protocol file and CONFIG-RANK."""

from pathlib import Path

import pytest

from filters.traces import STEPS, calls, steps_calls


def settings_in(protocol):
    return [line for line in protocol.read_text().splitlines()
            if line and not line.startswith(("#", "INFO"))]


def test_the_protocol_file_repeats_a_run(mpi, veritrace):
    Path("a.conf").write_text('SYMBOL MPI_Wait ON\nACTIVITY MPI OFF\nLOGFILE-NAME "my #1 run"\n'
                              "PCTRACE 1:2\nTIME-WINDOWS 0:1h, 2h:\nCOMPRESS-TRACE off\n")
    steps = mpi.compile(STEPS)
    first = mpi.run([veritrace.path, "record", "--symbol", "MPI_?recv on", steps, 3, "--itc-args",
                     "--process", "0", "no", "--itc-args-end"],
                    env={"VT_CONFIG": "a.conf", "VT_STATE": "MPI:MPI_All* 3"})
    protocol = Path("my #1 run.prot").resolve()
    Path("again").mkdir()
    second = mpi.run(steps, args=[3], preload="VT", env={"VT_CONFIG": protocol}, cwd="again")
    assert "WARNING" not in first.stderr + second.stderr
    assert second.trace.name == "my #1 run.stf"
    assert settings_in(Path("again", protocol.name)) == settings_in(protocol)
    for trace in (first.trace, second.trace):
        assert calls(veritrace, trace) == {1: {"MPI_Irecv": 3, "MPI_Allreduce": 3}}
    assert veritrace("options", "-q", protocol).output == ""


@pytest.mark.parametrize("reader", [0, 1])
def test_only_config_rank_needs_the_file(mpi, veritrace, reader):
    for rank in (0, 1):
        Path(str(rank)).mkdir()
    Path(f"{reader}/a.conf").write_text(
        f"# {'long ' * 2000}\nLOGFILE-PREFIX {Path.cwd()}\nSYMBOL MPI_Wait OFF\n"
        "MEM-BLOCKSIZE 1MB\nALTSTACK on\nCHECK-TIMEOUT 9s\nVERBOSE 0\n")
    script = 'cd "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" && exec "$0" record "$1" 3'
    result = mpi.run(["sh", "-c", script, veritrace.path, mpi.compile(STEPS)],
                     env={"VT_CONFIG": "a.conf", "VT_CONFIG_RANK": reader})
    missed = "MEM-BLOCKSIZE" if reader == 0 else "MEM-BLOCKSIZE, CHECK-TIMEOUT"
    assert result.stderr == (
        f"[{1 - reader}] VeriTrace WARNING: this rank has no configuration file and gets a.conf "
        f"from rank {reader}, which is too late for {missed}; use variables, or let every "
        "rank read the file\n")
    assert calls(veritrace, result.trace) == {
        rank: {name: count for name, count in steps_calls(rank, 3).items() if name != "MPI_Wait"}
        for rank in (0, 1)}


def test_the_program_does_not_get_the_collectors_arguments(mpi):
    words = "a --itc-args --logfile-name x --itc-args-end b --itc-args --verbose 0".split()
    result = mpi.run(mpi.compile("arguments.c"), ranks=1, args=words, preload="VT")
    assert (result.output, result.trace.name) == ("3 a b\n", "x.stf")


def test_each_level_of_verbose_says_more(mpi):
    for level in (1, 2, 3):
        stderr = mpi.run(mpi.compile(STEPS), args=[1], preload="VT",
                         env={"VT_VERBOSE": level, "VT_PCTRACE": 2}).stderr
        assert stderr.count("PCTRACE 2 (VT_PCTRACE)") == (level >= 2)
        assert stderr.count("writes its events to") == 2 * (level >= 3)


def test_the_protocol_file_does_not_replace_the_trace(mpi, veritrace):
    result = mpi.run(mpi.compile(STEPS), args=[1], preload="VT",
                     env={"VT_PROTOFILE_NAME": "./steps.stf"})
    assert result.stderr.count("names the trace itself") == 1
    assert "INFO PROCESS 1" in Path("steps.prot").read_text()
    veritrace("verify", result.trace)
