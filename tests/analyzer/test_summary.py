"""The summary, the idealizer and the comparison, on planted traces."""

import signal

import pytest

from analyzer.planted import ANY, GPU, SYNCHRONOUS, WORLD, Trace, pick


def section(rows, name, column):
    return {row["name"]: row[column] for row in rows if row["section"] == name}


@pytest.fixture
def relay():
    """100 ms. Rank 0 computes 40, then rank 1 computes 20; transfers take the other 40."""
    trace = Trace(2)
    trace[0].send(40, 41, to=1, line=10)
    trace[1].recv(0, 70, source=0, line=11)
    trace[0].collective("Barrier", 41, 100, line=12)
    trace[1].collective("Barrier", 90, 100, line=12)
    return trace.write()


def test_split_and_efficiencies(veritrace, relay):
    rows = veritrace.csv("summary", relay)
    assert section(rows, "time", "seconds") == dict(
        computation=0.06, mpi=0.14, waiting=0.089, mpi_setup=0, overhead=0, gpu_calls=0,
        gpu_kernels=0, gpu_transfers=0)
    assert section(rows, "efficiency", "fraction") == dict(
        runtime="", ideal_runtime="", parallel=0.3, load_balance=0.75, communication=0.4,
        serialisation=0.666667, transfer=0.6)
    assert section(rows, "run", "detail")["ending"] == "normally"


def test_three_findings_with_line_seconds_and_advice(veritrace, relay):
    found = [row for row in veritrace.csv("summary", relay) if row["section"] == "finding"]
    assert pick(found, "name location seconds") == [
        ("wait_at_barrier", "app.c:12", 49), ("late_sender", "app.c:11", 40),
        ("mpi_call", "app.c:11", 30)]
    assert "rank 0, in the code before app.c:10. Send earlier" in found[1]["detail"]
    text = veritrace("summary", relay).stdout
    assert "2. late_sender at app.c:11: 0.040000 s, 20.0% of the ranks' time" in text
    assert len(text.splitlines()) <= 45


def small_messages(trace):
    for step in range(1000):
        trace[0].send(step, step + 1, to=1)
        trace[1].recv(step, step + 1, source=0)


def large_transfers(trace):
    trace[0].send(0, 9, to=1, size=1 << 20)
    trace[1].recv(0, 9, source=0, size=1 << 20)


def file_io(trace):
    trace[0].call("MPI_File_write", 0, 9)
    trace[1].call("MPI_File_write", 0, 9)


def polling(trace):
    for rank in trace:
        rank.polls(0, 10, count=5000, busy=9, name="MPI_Iprobe")
        rank.finalize(10)


def idle_at_end(trace):
    trace[1].finalize(50)


@pytest.mark.parametrize("plant", [small_messages, large_transfers, file_io, polling, idle_at_end])
def test_kinds_of_finding(veritrace, plant):
    trace = Trace(2)
    plant(trace)
    assert set(section(veritrace.csv("summary", trace.write()), "finding", "name")) == {
        plant.__name__}


def test_a_balanced_run_has_no_findings(veritrace):
    trace = Trace(2)
    for rank in trace:
        rank.collective("Allreduce", 1000, 1000.1)
    assert "No line loses a hundredth" in veritrace("summary", trace.write()).stdout


def test_gpu_time_is_beside_the_host(veritrace):
    trace = Trace(1)
    queue = trace[0].thread(role=GPU)
    queue.call("saxpy", 10, 40, group="GPU_Kernel")
    queue.call("DtoH", 45, 50, group="GPU_Copy")
    trace[0].call("cudaDeviceSynchronize", 20, 50, group="CUDA")
    rows = veritrace.csv("summary", trace.write())
    split = section(rows, "time", "seconds")
    assert [split[name] for name in ("computation", "gpu_calls", "gpu_kernels", "gpu_transfers")] \
        == [0.02, 0.03, 0.03, 0.005]
    assert section(rows, "finding", "seconds") == {"gpu_wait": 0.03}


def test_dead_job_shows_where_each_rank_stood(veritrace):
    trace = Trace(5)
    trace[0].recv(1, None, source=1, tag=7, line=10)
    trace[1].send(1, None, to=0, tag=8, line=11, name="MPI_Ssend", flags=SYNCHRONOUS)
    trace[2].collective("Barrier", 1, None, line=12)
    trace[3].call("MPI_Comm_rank", 1, 2, line=13)
    trace[3].enter("solve", 3)
    with trace[4].inside("MPI_Probe", 1, None, line=14):
        trace[4].put("PROBE", WORLD, ANY, ANY)
    for rank in trace:
        rank.die(signal.SIGSEGV if rank is trace[3] else signal.SIGTERM)
    rows = veritrace.csv("summary", trace.write())
    assert section(rows, "run", "detail")["ending"] == \
        "rank 3 got signal 11 (SIGSEGV); ranks 0-2, 4 got signal 15 (SIGTERM)"
    assert section(rows, "standing", "detail") == {
        "rank 0": "in MPI_Recv at app.c:10, waiting for rank 1 (tag 7, COMM_WORLD)",
        "rank 1": "in MPI_Ssend at app.c:11, waiting for rank 0 (tag 8, COMM_WORLD)",
        "rank 2": "in MPI_Barrier at app.c:12, waiting for ranks 0-1, 3-4 (COMM_WORLD)",
        "rank 3": "outside MPI, after MPI_Comm_rank at app.c:13, within solve",
        "rank 4": "in MPI_Probe at app.c:14, waiting for any rank (any tag, COMM_WORLD)",
        "likely deadlock": "each of these ranks waited for the next: 0 -> 1 -> 0"}


def test_a_hung_matched_probe_names_its_peer(veritrace):
    trace = Trace(3)
    trace[2].irecv(0, source=0)
    for rank in trace:
        rank.mprobe(1, None, source=2 if rank is trace[1] else 1, tag=7, line=10)
        rank.die(signal.SIGTERM)
    standings = section(veritrace.csv("summary", trace.write()), "standing", "detail")
    assert standings["rank 2"] == \
        "in MPI_Mprobe at app.c:10, waiting for rank 1 (tag 7, COMM_WORLD)"
    assert standings["likely deadlock"].endswith("1 -> 2 -> 1")


@pytest.mark.parametrize("starts, ends, cause", [
    ((0, 50), (100, 110), "MPI_Init at app.c:100. That rank was the last to start up."),
    ((50, 0), (100, 100), "the code before app.c:12. Spread the work")])
def test_a_late_start_is_told_from_work(veritrace, starts, ends, cause):
    trace = Trace(2, bare=True)
    for rank, start, end, arrival in zip(trace, starts, ends, (101, 111)):
        rank.call("MPI_Init", start, end, line=100)
        rank.collective("Barrier", arrival, 111, line=12)
        rank.finalize(111)
    found = section(veritrace.csv("summary", trace.write()), "finding", "detail")
    assert f"The main cause is rank 1, in {cause}" in found["wait_at_barrier"]


def test_a_hang_is_not_put_down_to_the_network(veritrace):
    trace = Trace(1)
    trace[0].recv(10, None, source=0)
    trace[0].thread().call("tick", 0, 100)
    trace[0].die(signal.SIGTERM)
    path = trace.write()
    efficiency = section(veritrace.csv("summary", path), "efficiency", "fraction")
    assert (efficiency["transfer"], efficiency["serialisation"]) == (1, 0.1)
    assert "No line loses" not in veritrace("summary", path).stdout


def test_a_filtered_trace_does_not_rule_out_waiting(veritrace):
    trace = Trace(2)
    trace[0].recv(0, 100, source=1)
    trace[0].definitions.put("PROPERTY", text="filtered=SYMBOL")
    found = section(veritrace.csv("summary", trace.write()), "finding", "detail")
    assert "may be waiting for a partner that was not recorded" in found["mpi_call"]


def test_many_hung_ranks_share_a_line(veritrace):
    trace = Trace(100)
    for rank in trace:
        if rank is not trace[42]:
            rank.collective("Allreduce", 1, None, line=9)
        rank.die(signal.SIGTERM)
    text = veritrace("summary", trace.write()).stdout
    assert ("  rank 42: outside MPI, after MPI_Init at app.c:100\n"
            "  ranks 0-41, 43-99: in MPI_Allreduce at app.c:9, waiting for rank 42") in text
    assert "deadlock" not in text


def test_ideal_network(veritrace, relay):
    rows = veritrace.csv("idealize", relay, "-o", "ideal.stf")
    assert pick(rows, "rank computation_s interconnect_s imbalance_s") == [(0, 40, 40, 20),
                                                                           (1, 20, 40, 40)]
    calls = [row for row in veritrace.csv("events", "ideal.stf")
             if row["kind"] == "call" and row["location"] not in ("app.c:100", "app.c:200")]
    assert sorted(pick(calls, "rank time duration function")) == [
        (0, 40, 0, "MPI_Send"), (0, 40, 20, "MPI_Barrier"),
        (1, 0, 40, "MPI_Recv"), (1, 60, 0, "MPI_Barrier")]
    veritrace("verify", "ideal.stf")
    assert pick(veritrace.csv("idealize", "ideal.stf"), "interconnect_s") == [(0,), (0,)]


def test_only_the_interval_is_made_ideal(veritrace, relay):
    veritrace("idealize", relay, "--start=80ms", "-o", "ideal.stf")
    assert section(veritrace.csv("summary", "ideal.stf"), "run", "seconds")["duration"] == 0.09


@pytest.mark.parametrize("size, flags, ideal", [(8, 0, 30), (8, SYNCHRONOUS, 50), (1 << 15, 0, 50)])
def test_large_and_synchronous_sends_still_need_their_receive(veritrace, size, flags, ideal):
    trace = Trace(2)
    trace[0].send(0, 25, to=1, size=size, flags=flags)
    trace[0].finalize(55)
    trace[1].recv(20, 25, source=0, size=size)
    rows = veritrace.csv("summary", trace.write())
    assert section(rows, "efficiency", "seconds")["ideal_runtime"] == ideal / 1000


def test_idealize_never_overwrites_its_input(veritrace, relay):
    before = relay.read_bytes()
    result = veritrace("idealize", relay, "-o", relay.name, check=False)
    assert (result.returncode, relay.read_bytes()) == (2, before)
    result = veritrace("idealize", relay, "-o", "no/such.stf", check=False)
    assert result.returncode == 1 and "cannot write no/such.stf: No such file" in result.stderr


def run_of(name, ranks, solve, reduce):
    trace = Trace(ranks)
    for rank in trace:
        rank.call("solve", 0, solve)
        rank.collective("Allreduce", solve, solve + reduce, sent=8, received=8)
    return trace.write(name)


def test_compare_different_rank_counts(veritrace):
    a, b = run_of("a.stf", 2, 90, 10), run_of("b.stf", 4, 50, 30)
    assert pick(veritrace.csv("compare", a, b)[:3],
                "function seconds_a seconds_b difference_s change_percent") == [
        ("Runtime", 100, 80, -20, -20), ("solve", 90, 50, -40, -44.4),
        ("MPI_Allreduce", 10, 30, 20, 200)]
    assert "on 4 ranks against 2: a strong-scaling efficiency of 62.5%" in \
        veritrace("compare", a, b).stdout
    assert pick(veritrace.csv("compare", a, b, "--view=collectives")[1:],
                "operation calls_b bytes_b seconds_b") == [("MPI_Allreduce", 1, 8, 30)]


@pytest.mark.parametrize("flags, status", [
    ([], 0), (["--threshold=10"], 0), (["--threshold=9.9%"], 3),
    (["--threshold=50", "--function=solve"], 0),
    (["--threshold=50", "--function=solve", "--function=MPI"], 3),
    (["--threshold=50", "--function=typo"], 2), (["--threshold=much"], 2), (["--function=MPI"], 2)])
def test_threshold_sets_the_status(veritrace, flags, status):
    a, b = run_of("a.stf", 2, 90, 10), run_of("b.stf", 2, 90, 20)
    assert veritrace("compare", a, b, *flags, check=False).returncode == status


def test_a_run_that_died_early_does_not_pass_for_faster(veritrace):
    dead = Trace(1)
    dead[0].die(signal.SIGSEGV)
    result = veritrace("compare", run_of("a.stf", 1, 90, 10), dead.write(), "--threshold=5",
                       check=False)
    assert result.returncode == 1 and "ended normally" in result.stderr


def test_polls_get_no_mean_size_and_no_longest_call(veritrace):
    """Only the one that found something has a size and a time of its own."""
    trace = Trace(2)
    request = trace[0].irecv(1, source=1)
    trace[0].polls(1, 101, count=5000, busy=5)
    trace[0].wait(101, 101.001, request, name="MPI_Test")
    trace[1].send(0, 1, to=0)
    [finding] = [row for row in veritrace.csv("summary", trace.write()) if row["name"] == "polling"]
    assert finding["detail"].startswith(
        "5001 calls to MPI_Test at app.c:1, apart from waiting. Poll less often")


@pytest.mark.parametrize("idle", [0.5, 50])
def test_no_advice_on_a_trifle_of_idle_threads(veritrace, idle):
    trace = Trace(1)
    trace[0].worker().call("region", 0, 100 - idle)
    trace[0].finalize(100)
    assert ("OpenMP threads lose" in veritrace("summary", trace.write()).stdout) == (idle > 1)


@pytest.mark.parametrize(("name", "size", "words"), [
    ("MPI_File_open", 0, "These calls move no data."),
    ("MPI_File_iwrite", 0, "Read and write in fewer"),
    ("MPI_File_write", 100, "Read and write in fewer, larger, collective calls"),
    ("MPI_File_write", 1 << 30, "The calls are large already.")])
def test_advice_on_a_file_fits_its_calls(veritrace, name, size, words):
    trace = Trace(1)
    with trace[0].inside(name, 1, 100):
        if size:
            trace[0].put("IO", 1, 1, size, 0, values=[-1])
    assert words in section(veritrace.csv("summary", trace.write()), "finding", "detail")["file_io"]
