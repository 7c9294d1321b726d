"""SAMPLE, on a program that burns known amounts of CPU time. A sample stands for 1 ms."""

import shutil
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "programs/hot.c"
LINES = SOURCE.read_text().splitlines()


def line_of(words):
    return next(number for number, line in enumerate(LINES, 1) if words in line)


def about(milliseconds):
    """Time that the host takes from a virtual machine can count on one clock and not the other."""
    return pytest.approx(milliseconds, rel=0.4)


def record(mpi, *args, program=None, ranks=1, env=None, **options):
    result = mpi.run(program or mpi.compile(SOURCE, flags=["-pthread"]), ranks=ranks, args=args,
                     preload="VT", env={"VT_SAMPLE": "on", **(env or {})}, **options)
    if "no samples are taken" in result.stderr:
        pytest.skip(result.stderr.strip())
    return result


def by_function(veritrace, trace, *flags):
    return {row["function"]: row for row in
            veritrace.csv("samples", "--view", "functions", *flags, trace)}


@pytest.fixture(scope="module")
def job(mpi, tmp_path_factory):
    return record(mpi, ranks=2, cwd=tmp_path_factory.mktemp("job"))


def test_the_program_is_undisturbed(job, veritrace):
    assert job.stdout.split() == ["done", "done"]
    assert "WARNING" not in job.stderr
    veritrace("verify", job.trace)


@pytest.mark.parametrize("rank", [0, 1])
def test_functions_get_their_shares(job, veritrace, rank):
    rows = by_function(veritrace, job.trace, "--ranks", rank)
    assert rows["heavy"]["count"] == about(300)
    assert rows["light"]["count"] == about(100)
    assert 80 < rows["on_thread"]["count"] < 280
    assert {row["thread"] for row in veritrace.csv("events", "--ranks", rank, job.trace)
            if row["kind"] == "sample"} == {65536}
    assert Path(rows["heavy"]["module"]).name.startswith("hot")


def test_lines_name_what_was_inlined(job, veritrace):
    rows = {row["location"]: row for row in veritrace.csv("samples", job.trace)}
    heavy = rows[f"{SOURCE}:{line_of('the heavy line')}"]
    inlined = rows[f"{SOURCE}:{line_of('the inlined line')}"]
    assert (heavy["function"], heavy["inlined"], heavy["count"]) == ("heavy", "", about(600))
    assert (inlined["function"], inlined["inlined"]) == ("light", "helper")


def test_samples_inside_mpi_are_told_apart(job, veritrace):
    rows = by_function(veritrace, job.trace)
    assert rows["in_reduction"]["in_mpi"] == rows["in_reduction"]["count"] == about(200)
    assert rows["heavy"]["in_mpi"] == rows["light"]["in_mpi"] == 0
    assert "in_reduction" not in by_function(veritrace, job.trace, "--user-code")
    inside = by_function(veritrace, job.trace, "--filter", "funcfilter(fg(MPI_Reduce_local))")
    assert "in_reduction" in inside and "heavy" not in inside
    summary = [row["name"] for row in veritrace.csv("summary", job.trace)
               if row["section"] == "sample"]
    assert summary[0] == "heavy" and "in_reduction" not in summary


def test_disassembly_lies_between_the_source_lines(job, veritrace):
    sampled = veritrace.csv("samples", "--view", "instructions", "--function", "heavy", job.trace)
    listed = veritrace.csv("samples", "--view", "source", "--function", "heavy", job.trace)
    addresses = [int(row["address"], 16) for row in listed]
    assert addresses == sorted(set(addresses))
    assert ({row["address"]: (row["count"], row["instruction"]) for row in listed if row["count"]}
            == {row["address"]: (row["count"], row["instruction"]) for row in sampled})
    assert any(row["instruction"].startswith("ret") and row["count"] == 0 for row in listed)
    text = veritrace("samples", "--view", "source", "--top", 1, job.trace).stdout
    assert f"hot.c:{line_of('the heavy line')}  BURN(0.3); /* the heavy line */\n" in text


def test_other_commands_take_the_samples(job, veritrace):
    total = sum(row["count"] for row in veritrace.csv("samples", job.trace))
    assert total == sum(row["kind"] == "sample" for row in veritrace.csv("events", job.trace))
    veritrace("export", "--to", "perfetto", "-o", "out.pftrace", job.trace)
    assert b"in_reduction" in Path("out.pftrace").read_bytes()
    veritrace("idealize", job.trace, "-o", "ideal.stf")
    veritrace("verify", "ideal.stf")
    assert veritrace.csv("samples", "ideal.stf") == []
    veritrace("merge", job.trace, job.trace, "-o", "twice.stf")
    assert sum(row["count"] for row in veritrace.csv("samples", "twice.stf")) == 2 * total


def test_a_rebuilt_program_keeps_its_lines_but_is_not_disassembled(mpi, veritrace):
    shutil.copy(mpi.compile(SOURCE, flags=["-pthread"]), "hot")
    trace = record(mpi, program=Path("hot").resolve(), env={"VT_SAMPLE_PERIOD": "5ms"}).trace
    shutil.copy(mpi.compile("programs/forbid.c"), "hot")
    flags = ["samples", "--view", "instructions", "--function", "heavy", trace]
    assert "has been rebuilt" in veritrace(*flags).stderr
    rows = veritrace.csv(*flags)
    assert {row["instruction"] for row in rows} == {""}
    assert rows[0]["line"] == line_of("the heavy line")
    assert sum(row["count"] for row in rows) == about(60)


def test_a_pause_has_no_samples(mpi, veritrace):
    rows = by_function(veritrace, record(mpi, "paused").trace)
    assert "light" not in rows
    assert (rows["heavy"]["count"], rows["in_reduction"]["count"]) == (about(300), about(100))


def test_a_killed_job_keeps_its_samples(mpi, veritrace):
    trace = record(mpi, "killed", check=False).trace
    assert by_function(veritrace, trace)["heavy"]["count"] == about(300)


def test_one_notice_where_sampling_is_forbidden(mpi, veritrace):
    program = mpi.compile(SOURCE, flags=["-pthread"])
    result = mpi.run([mpi.compile("programs/forbid.c"), veritrace.path, "record", "--sample",
                      "--logfile-name", "t.stf", program])
    assert result.stdout.split() == ["done", "done"]
    assert result.stderr.count("no samples are taken: perf_event_open is forbidden") == 1
    listing = veritrace("samples", "t.stf")
    assert "lacks the PC samples of ranks 0-1: perf_event_open is forbidden" in listing.stderr
    assert veritrace.csv("samples", "t.stf") == []


def test_the_shortest_period_is_100_us(veritrace):
    assert veritrace("record", "--sample-period", "100us", "true").returncode == 0
    refused = veritrace("record", "--sample-period", "99us", "true", check=False)
    assert refused.returncode == 2 and "from 0.0001 to 60" in refused.stderr


def test_the_checker_alone_says_that_it_takes_no_samples(mpi):
    result = mpi.run(mpi.compile(SOURCE, flags=["-pthread"]), preload="VTmc",
                     env={"VT_SAMPLE": "on"})
    assert result.stderr.count("SAMPLE does nothing without a trace") == 1
