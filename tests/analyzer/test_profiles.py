"""Profiles of functions and traffic, selections and filters, on planted traces."""

from pathlib import Path

import pytest

from analyzer.planted import GPU, MS, NONBLOCKING, Trace, pick
from harness import PREFIX, job
from harness.paths import environment

CANCELLED = 1


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    trace = Trace(3, hosts=["a", "a", "b"], bare=True)
    for rank, work in zip(trace, (10, 20, 60)):
        with rank.inside("main", 0, 100, line=2):
            with rank.inside("solve", 0, 70, line=3):
                rank.call("kernel", 0, work, line=4)
                rank.collective("Bcast", work, 70, root=0, line=5, sent=100 * (rank.rank == 0),
                                received=100 * (rank.rank > 0))
            if rank.rank == 0:
                rank.send(70, 71, to=1, size=3, tag=1, line=6)
                rank.send(72, 73, to=1, size=1000, tag=2, line=7)
                rank.send(74, 75, to=2, size=2, tag=1, line=6)
            if rank.rank == 1:
                rank.recv(70, 72, source=0, size=3, tag=1)
                rank.recv(72, 76, source=0, size=1000, tag=2)
            if rank.rank == 2:
                rank.recv(70, 80, source=0, size=2, tag=1)
    return trace.write(tmp_path_factory.mktemp("sample") / "sample.stf")


def profile(veritrace, path, *flags):
    rows = pick(veritrace.csv("functions", path, *flags), "function calls self_s total_s")
    return {row[0]: row[1:] for row in rows}


def test_flat(veritrace, sample):
    assert profile(veritrace, sample) == dict(
        MPI_Bcast=(3, 120, 120), kernel=(3, 90, 90), main=(3, 71, 300), MPI_Recv=(3, 16, 16),
        MPI_Send=(3, 3, 3), solve=(3, 0, 210))


def test_groups(veritrace, sample):
    assert pick(veritrace.csv("functions", sample, "--group=class", "--by-node"),
                "node class self_s total_s") == [
        ("a", "MPI", 119, 119), ("a", "Application", 81, 200),
        ("b", "Application", 80, 100), ("b", "MPI", 20, 20)]
    rows = veritrace.csv("functions", sample, "--group=site", "--by-rank")
    assert pick([row for row in rows if row["function"] == "MPI_Send"], "rank location calls") == [
        (0, "app.c:6", 2), (0, "app.c:7", 1)]


def test_balance_tree_and_graph(veritrace, sample):
    assert pick(veritrace.csv("functions", sample, "--view=balance")[:1],
                "function min_s mean_s max_s max_rank balance") == [("kernel", 10, 30, 60, 2, 0.5)]
    assert pick(veritrace.csv("functions", sample, "--view=tree"), "depth function total_s") == [
        (0, "main", 300), (1, "solve", 210), (2, "MPI_Bcast", 120), (2, "kernel", 90),
        (1, "MPI_Recv", 16), (1, "MPI_Send", 3)]
    assert set(pick(veritrace.csv("functions", sample, "--view=graph"), "caller function")) == {
        ("", "main"), ("main", "solve"), ("solve", "MPI_Bcast"), ("solve", "kernel"),
        ("main", "MPI_Recv"), ("main", "MPI_Send")}


def test_interval_cuts_times_and_counts_starts(veritrace, sample):
    assert profile(veritrace, sample, "--start=15ms", "--end=30ms", "--ranks=1") == dict(
        MPI_Bcast=(1, 10, 10), kernel=(0, 5, 5), main=(0, 0, 15), solve=(0, 0, 15))


@pytest.mark.parametrize(("outer", "damaged"), [(False, 2), (False, 9), (True, 9)])
def test_interval_reads_only_its_blocks(veritrace, outer, damaged):
    """Each call ends in the block after its own. A block without a call precedes the interval."""
    trace = Trace(1, bare=True)
    (rank,) = trace
    if outer:
        rank.enter("main", 0)
    for block in range(12):
        with rank.inside("MPI_Barrier", 10 * block, 10 * block + 8):
            rank.shapes += b"\x7f" * (block == damaged)  # a shape that does not exist
            rank.flush()
            if block == 5:
                rank.overhead(51, 52)
                rank.flush()
    path = trace.write()
    interval = ["--start=55ms", "--end=62ms"]
    assert profile(veritrace, path, *interval)["MPI_Barrier"] == (1, 5, 5)
    assert veritrace("functions", path, *interval).stderr == ""
    assert veritrace("functions", path, check=False).stderr != ""


@pytest.mark.parametrize(("command", "damaged"), [
    ("collectives", 2), ("collectives", 9000), ("io", 2), ("events", 9000), ("counters", 9000)])
def test_other_commands_read_only_their_blocks(veritrace, command, damaged):
    """Every block begins inside a call. A nonblocking barrier reaches far beyond the interval."""
    trace = Trace(1)
    (rank,) = trace
    counter = rank.id_of("COUNTER", "load", 0, 0, 0, 0, 2, 0, 0)
    for step in range(9010):
        if step == 6:
            request = rank.collective("Barrier", 60, 60, flags=NONBLOCKING)
        elif step == 20:
            rank.wait(200, 200, request)
        rank.put("COUNT", counter, at=10 * step + 1, values=[step])
        rank.collective("Barrier", 10 * step + 2, 10 * step + 3)
        with rank.inside("MPI_File_write", 10 * step + 4, 10 * step + 8):
            rank.put("IO", 1, 1, 100, 0, values=[-1])
            rank.shapes += b"\x7f" * (step == damaged)  # a shape that does not exist
            if step < 30 or step >= 8995:
                rank.flush()
    path = trace.write()
    part = veritrace(command, path, "--start=55ms", "--end=85ms")
    assert part.stderr == "" != veritrace(command, path, check=False).stderr
    rows = veritrace.csv(command, path, "--start=55ms", "--end=85ms")
    columns, expected = {
        "collectives": ("operation calls total_s",
                        [("MPI_Ibarrier", 1, 140), ("MPI_Barrier", 3, 3)]),
        "io": ("count total_s", [(3, 12)]),
        "counters": ("samples last", [(3, 8)]),
        "events": ("time duration", [(60, 140), (62, 1), (72, 1), (82, 1)])}[command]
    assert pick([row for row in rows if row.get("kind", "collective") == "collective"],
                columns) == expected


def test_a_hidden_function_leaves_its_time_to_its_caller(veritrace, sample):
    assert profile(veritrace, sample, "--filter=funcfilter(!fg(MPI, kernel))") == dict(
        solve=(3, 210, 210), main=(3, 90, 300))


def test_recursion_polls_overhead_and_crossing_ranges(veritrace):
    trace = Trace(1, bare=True)
    rank = trace[0]
    with rank.inside("descend", 0, 10):
        rank.call("descend", 2, 8)
    rank.polls(10, 20, count=500, busy=4)
    rank.put("OVERHEAD", 0, at=20, values=[3 * MS])
    rank.push("first", 30, lane=1)
    rank.push("second", 35, lane=2)
    rank.pop(42, lane=1)
    rank.pop(50, lane=2)
    assert profile(veritrace, trace.write()) == dict(
        descend=(2, 10, 10), MPI_Test=(500, 4, 4), User_Code=(1, 13, 13), first=(1, 5, 12),
        second=(1, 15, 15))


def test_ranges_get_the_gpu_work_that_they_launched(veritrace):
    trace = Trace(1, bare=True)
    host, queue = trace[0], trace[0].thread(role=GPU)
    host.push("step", 0)
    host.put("GPU_LAUNCH", at=1, values=[1])
    host.push("solve", 2)
    host.put("GPU_LAUNCH", at=3, values=[2])
    host.pop(4)
    host.pop(5)
    host.put("GPU_LAUNCH", at=6, values=[3])
    host.push("idle", 7)
    host.pop(9)
    for start, end, launch in [(0.5, 10.5, 1), (20, 25, 2), (30, 32, 2), (40, 90, 3)]:
        with queue.inside("kernel", start, end, group="GPU_Kernel"):
            queue.put("GPU_WORK", 0, 0, 1, 1, values=[launch])
    assert pick(veritrace.csv("ranges", trace.write()),
                "range count total_s gpu_operations gpu_busy_s gpu_span_s") == [
        ("step", 1, 5, 3, 17, 31.5), ("solve", 1, 2, 2, 7, 12), ("idle", 1, 2, 0, 0, 0)]


def test_messages(veritrace, sample):
    assert pick(veritrace.csv("messages", sample), "sender receiver count bytes total_s") == [
        (0, 1, 2, 1003, 6), (0, 2, 1, 2, 6)]
    assert pick(veritrace.csv("messages", sample, "--sizes"), "from_bytes to_bytes count") == [
        (2, 3, 2), (512, 1023, 1)]
    assert veritrace.csv("messages", sample, "--matrix=bytes") == [
        {"rank": 0, "to_1": 1003, "to_2": 2}]
    assert veritrace.csv("messages", sample, "--matrix=count", "--by-node") == [
        {"node": "a", "to_a": 2, "to_b": 1}]


def test_collectives(veritrace, sample):
    assert pick(veritrace.csv("collectives", sample),
                "operation communicator calls bytes total_s sent_bytes received_bytes") == [
        ("MPI_Bcast", "COMM_WORLD", 3, 300, 120, 100, 200)]
    assert [row["MPI_Bcast"] for row in veritrace.csv("collectives", sample, "--matrix=seconds")] \
        == [0.06, 0.05, 0.01]


def test_ranks_of_a_communicator_become_world_ranks(veritrace):
    trace = Trace(3)
    for rank, own in [(trace[2], 0), (trace[1], 1)]:
        rank.definitions.put("COMM", 2, 99, own, 2, 0, 0, text="pair")
    trace[2].send(1, 2, to=1, comm=2)
    trace[1].recv(1, 2, source=0, comm=2)
    assert pick(veritrace.csv("messages", trace.write(), "--by-tag"),
                "sender receiver communicator") == [(2, 1, "pair")]


def test_a_cancelled_send_is_no_message(veritrace):
    trace = Trace(2)
    cancelled = trace[0].isend(1, to=1, size=5)
    trace[0].send(2, 3, to=1, size=6)
    trace[1].recv(2, 4, source=0, size=6)
    trace[0].wait(5, 6, cancelled, outcome=CANCELLED)
    path = trace.write()
    assert pick(veritrace.csv("messages", path), "count bytes") == [(1, 6)]
    veritrace("verify", path)


def test_one_sided_and_file_traffic(veritrace):
    trace = Trace(2)
    with trace[0].inside("MPI_Put", 1, 2):
        trace[0].put("RMA", 1, 0, 1, 64, 0, 0)
    with trace[1].inside("MPI_File_iread", 1, 2):
        read = trace[1].put("IO", 1, 0, 100, NONBLOCKING, values=[4096])
    with trace[1].inside("MPI_Wait", 3, 5):
        trace[1].put("IO_SHORT", 0, 1, 60)
        trace[1].put("DONE", 0, trace[1].operations + 1 - read, 0)
    path = trace.write()
    assert pick(veritrace.csv("rma", path), "origin target access bytes") == [(0, 1, "put", 64)]
    assert pick(veritrace.csv("io", path), "access file bytes total_s") == [
        ("read", "out.dat", 60, 4)]


@pytest.mark.parametrize("expression, sizes", [
    ("p2pfilter(ALL)", 1005), ("P2PFILTER(none)", 0), ("collfilter(NONE)", 1005),
    ("p2pfilter(tag(1))", 5), ("p2pfilter(sr(0; 2))", 2), ("p2pfilter(tg(2))", 2),
    ("p2pfilter(volume(3:) && !tag(2))", 3), ("p2pfilter(receiver(b) || tag(2))", 1002),
    ("p2pfilter(volume(0:1000:2))", 1002), ("p2pfilter(start(0:72000000))", 1003),
    ("p2pfilter(duration(4000000))", 1000), ('p2pfilter(receiver("Process 1"))', 1003),
    ("p2pfilter(tag(1)) # p2pfilter(receiver(1))", 3), ("p2pfilter(send_fg(MPI_Isend))", 0)])
def test_message_filters(veritrace, sample, expression, sizes):
    assert sum(row["bytes"] for row in veritrace.csv("messages", sample, "--filter", expression)) \
        == sizes


@pytest.mark.parametrize("expression, column, message", [
    ("", 1, "expected funcfilter"), ("p2pfilter(sender(1)", 20, "expected ')'"),
    ("p2pfilter(sendr(1))", 11, "expected one of start"), ("p2pfilter(tag(x))", 15, "whole number"),
    ('funcfilter(fg("a))', 15, "never closed"), ("collfilter(ALL) x", 17, "expected '#'"),
    ("p2pfilter(" + "!" * 500, 111, "nests deeper")])
def test_a_syntax_error_points_at_its_column(veritrace, sample, expression, column, message):
    result = veritrace("messages", sample, "--filter", expression, check=False)
    first, _, caret = result.stderr.splitlines()
    assert result.returncode == 2 and f"column {column}: " in first and message in first
    assert caret == " " * (column + 1) + "^"


def test_events_are_in_order_with_their_durations(veritrace, sample):
    rows = veritrace.csv("events", sample, "--ranks=1", "--start=70ms")
    assert pick(rows, "time duration kind function peer tag bytes") == [
        (0, 100, "call", "main", "", "", ""), (70, 2, "call", "MPI_Recv", "", "", ""),
        (72, 0, "recv", "MPI_Recv", 0, 1, 3), (72, 4, "call", "MPI_Recv", "", "", ""),
        (76, 0, "recv", "MPI_Recv", 0, 2, 1000)]


def test_a_region_outlasts_the_queue_of_events(veritrace):
    trace, calls = Trace(1, bare=True), 70000
    with trace[0].inside("main", 0, calls):
        for step in range(calls):
            trace[0].call("step", step, step + 1)
    lines = veritrace("events", trace.write(), "--format=csv").stdout.splitlines()
    assert len(lines) == calls + 2
    assert lines[1].startswith("0,0,0.000000000,70.000000000,call,Application,main,")


def traceanalyzer(*words, **options):
    return job.run([PREFIX / "bin/traceanalyzer", *words], env=environment(), **options)


def test_traceanalyzer_function_profile(sample):
    lines = traceanalyzer("--cli", "--functionprofile", sample).stdout.splitlines()
    assert lines[:3] == ['"All_Processes";"Application";9;161000000;300000000;0',
                         '"All_Processes";"MPI";9;139000000;139000000;0',
                         '"Process 0";"MPI";4;63000000;63000000;0']
    assert traceanalyzer("--cli", "--functionprofile", "-fMPI", "-tAll_Nodes", "-s0", "-e70000000",
                         "--funcformat=TGFes", sample).stdout.splitlines() == [
        '"All_Processes";3;"MPI_Bcast";0.120000000;"app.c:5"',
        '"a";2;"MPI_Bcast";0.110000000;"app.c:5"', '"b";1;"MPI_Bcast";0.010000000;"app.c:5"']


def test_traceanalyzer_traffic_profiles(sample, tmp_path):
    traceanalyzer("--cli", "--messageprofile", "--messageformat=12DUxnvkla", "-o", "out", sample)
    assert (tmp_path / "out").read_text().splitlines()[0] == \
        '"Process 0";"Process 1";6000000;2000000;0.004000000;2;1003;3;1000;250000'
    assert traceanalyzer("--cli", "--collopprofile", "--collopformat=12Dvw",
                         "-Fcollfilter(tg(2))", sample).stdout == \
        '"Process 2";"MPI_Bcast";10000000;0;100\n'
    traceanalyzer("--cli", "--ideal", "-u", "-o", "ideal.stf", sample)
    ideal = traceanalyzer("--cli", "--functionprofile", "ideal.stf")
    assert '"All_Processes";"MPI";9;' in ideal.stdout


@pytest.mark.parametrize("words, message", [
    ([], "no desktop program"), (["--cli"], "give --functionprofile"),
    (["--cli", "--functionprofile", "--funcformat=TQ"], "takes letters out of"),
    (["--cli", "--functionprofile", "-fNope"], "not 'Nope'")])
def test_traceanalyzer_explains_wrong_use(sample, words, message):
    result = traceanalyzer(*words, sample, check=False)
    assert result.returncode == 2 and message in result.stderr


def test_text_leaves_out_the_types_of_a_cpp_function(mpi, veritrace):
    program = mpi.compile(Path(__file__).with_name("solver.cpp"),
                          flags=["-g0", "-rdynamic", "-DOMPI_SKIP_MPICXX"])
    trace = mpi.run(program, ranks=1, preload="VT").trace
    assert " grid::exchange (solver+0x" in veritrace("events", trace).stdout
    assert any(row["location"].startswith("void grid::exchange<double>(std::vector<double")
               for row in veritrace.csv("events", trace))


def test_a_range_whose_end_lacks_a_time_ends_with_the_event_before(veritrace):
    trace = Trace(1)
    trace[0].push("phase", 10)
    trace[0].call("work", 20, 30)
    trace[0].put("POP", 0)
    trace[0].call("work", 40, 50)
    rows = pick(veritrace.csv("functions", trace.write()), "function self_s total_s")
    assert ("phase", 10, 20) in rows and ("work", 20, 20) in rows
