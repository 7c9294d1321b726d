"""Planted waits must come out exactly, with their causes and the critical path."""

import pytest

from analyzer.planted import ANY, BUFFERED, MS, NONBLOCKING, SYNCHRONOUS, WORLD, Trace, pick


@pytest.fixture
def waits(veritrace):
    def table(trace, *flags, columns="kind rank cause_rank seconds"):
        path = trace.write() if isinstance(trace, Trace) else trace
        return pick(veritrace.csv("waits", path, *flags), columns)
    return table


@pytest.fixture
def causes(waits):
    return lambda path: waits(path, "--view=causes", columns="rank function direct_s indirect_s")


@pytest.fixture
def critical(waits):
    return lambda path, *flags: waits(path, "--view=critical-path", *flags,
                                      columns="rank function location seconds")


def test_late_sender_by_call_site(veritrace):
    trace = Trace(2)
    for start, late, line in [(0, 30, 10), (100, 50, 10), (200, 7, 11)]:
        trace[0].send(start + late, start + late + 1, to=1, line=20)
        trace[1].recv(start, start + late + 2, source=0, line=line)
    trace[0].send(300, 301, to=1)
    trace[1].recv(310, 312, source=0)
    assert pick(veritrace.csv("waits", trace.write()),
                "kind rank function location count seconds max_s cause_rank cause_location") == [
        ("late_sender", 1, "MPI_Recv", "app.c:10", 2, 80, 50, 0, "app.c:20"),
        ("late_sender", 1, "MPI_Recv", "app.c:11", 1, 7, 7, 0, "app.c:20")]


@pytest.mark.parametrize("until, flags, expected", [
    (41, SYNCHRONOUS, [("late_receiver", 0, 1, 30)]),
    (41, 0, [("late_receiver", 0, 1, 30)]),
    (41, BUFFERED, []),
    (11, 0, [])])
def test_late_receiver_only_if_the_send_blocks(waits, until, flags, expected):
    trace = Trace(2)
    trace[0].send(10, until, to=1, flags=flags)
    trace[1].recv(40, 42, source=0)
    assert waits(trace) == expected


def test_waitall_waits_once_for_the_last_sender(waits):
    trace = Trace(3)
    requests = [trace[0].irecv(1, source) for source in (2, 1)]
    trace[0].wait(5, 61, *requests, name="MPI_Waitall", line=9)
    trace[1].send(20, 21, to=0)
    trace[2].send(60, 61, to=0)
    assert waits(trace, columns="function location cause_rank count seconds") == [
        ("MPI_Waitall", "app.c:9", 2, 1, 55)]


def test_wildcards_match_in_the_order_of_posting(waits):
    trace = Trace(2)
    first, second = trace[0].irecv(1, 1, wildcard=True), trace[0].irecv(2, 1)
    trace[0].wait(3, 51, second, line=7)
    trace[0].wait(52, 53, first, line=8)
    trace[1].send(10, 11, to=0)
    trace[1].send(50, 51, to=0)
    assert waits(trace, columns="location seconds") == [("app.c:7", 47)]


def test_probe_waits_for_the_message_that_it_matches(waits):
    trace = Trace(3)
    with trace[0].inside("MPI_Probe", 5, 41):
        trace[0].put("PROBE", WORLD, ANY, 3)
    trace[0].recv(42, 43, source=2, tag=3)
    trace[0].recv(44, 45, source=1, tag=4)
    trace[1].send(20, 21, to=0, tag=4)
    trace[2].send(40, 41, to=0, tag=3)
    assert waits(trace, columns="kind function cause_rank seconds") == [
        ("late_sender", "MPI_Probe", 2, 35)]


@pytest.mark.parametrize("wildcard", [False, True])
def test_a_matched_probe_waits_for_its_message(veritrace, wildcard):
    trace = Trace(2)
    trace[0].wait(42, 43, trace[0].mprobe(5, 41, source=1, wildcard=wildcard), name="MPI_Mrecv")
    trace[1].send(40, 41, to=0)
    path = trace.write()
    for flags in ([], ["--filter=p2pfilter(volume(8) && sender(1))"]):
        assert pick(veritrace.csv("waits", path, *flags), "kind function cause_rank seconds") == [
            ("late_sender", "MPI_Mprobe", 1, 35)]
    assert veritrace.csv("waits", path, "--filter=p2pfilter(tag(9))") == []


@pytest.mark.parametrize("busy, expected", [(50, [("late_sender", 0, 1, 50)]), (1, [])])
def test_a_polling_loop_waits_unless_it_mostly_works(waits, busy, expected):
    trace = Trace(2)
    request = trace[0].irecv(0, 1)
    trace[0].polls(0, 100, count=1000, busy=busy)
    trace[0].wait(100, 101, request, name="MPI_Test")
    trace[1].send(100, 101, to=0)
    assert waits(trace) == expected


@pytest.mark.parametrize("pattern, root, ends, expected", [
    ("Barrier", -2, (51, 51, 51), [("wait_at_barrier", 0, 1, 40), ("wait_at_barrier", 2, 1, 20)]),
    ("Allreduce", -2, (51, 51, 51), [("wait_at_nxn", 0, 1, 40), ("wait_at_nxn", 2, 1, 20)]),
    ("Comm_dup", -2, (51, 51, 51), [("wait_at_create", 0, 1, 40), ("wait_at_create", 2, 1, 20)]),
    ("Reduce", 0, (52, 51, 31), [("early_reduce", 0, 1, 40)]),
    ("Gather", 1, (11, 51, 31), []),
    ("Bcast", 2, (31, 51, 31), [("late_broadcast", 0, 2, 20)]),
    ("Scatter", 0, (11, 51, 31), []),
    ("Scan", -2, (11, 51, 52), [("early_scan", 2, 1, 20)])])
def test_collectives(waits, pattern, root, ends, expected):
    trace = Trace(3)
    for rank, start, end in zip(trace, (10, 50, 30), ends):
        rank.collective(pattern, start, end, root=root)
    assert waits(trace) == expected


def test_nonblocking_collective_waits_in_its_completion(waits):
    trace = Trace(2)
    trace[0].wait(20, 51, trace[0].collective("Allreduce", 1, 2, flags=NONBLOCKING))
    trace[1].wait(51, 52, trace[1].collective("Allreduce", 50, 51, flags=NONBLOCKING))
    assert waits(trace, columns="kind rank function seconds") == [
        ("wait_at_nxn", 0, "MPI_Wait", 30)]


def test_one_sided_waits(waits):
    trace = origin, target = Trace(2)
    origin.sync("fence", 0, 11)
    target.sync("fence", 10, 11)
    origin.sync("start", 20, 41, target=1)
    target.sync("post", 40, 41, target=0)
    target.sync("wait", 42, 73)
    origin.sync("complete", 72, 73)
    origin.sync("lock", 100, 101, target=1)
    target.sync("lock", 110, 152, target=1)
    origin.sync("unlock", 150, 151, target=1)
    target.sync("unlock", 153, 154, target=1)
    origin.sync("free", 160, 166)
    target.sync("free", 165, 166)
    assert waits(trace) == [("lock_contention", 1, 0, 40), ("early_wait", 1, 0, 30),
                            ("late_post", 0, 1, 20), ("wait_at_fence", 0, 1, 10),
                            ("wait_at_free", 0, 1, 5)]


@pytest.mark.parametrize("lock, target", [("lock_shared", 1), ("lock", 0)])
def test_locks_that_do_not_conflict_are_no_wait(waits, lock, target):
    trace = Trace(2)
    trace[0].sync(lock, 0, 1, target=1)
    trace[1].sync(lock, 10, 52, target=target)
    trace[0].sync("unlock", 50, 51, target=1)
    trace[1].sync("unlock", 53, 54, target=target)
    assert waits(trace) == []


@pytest.fixture
def chain():
    """Rank 0 is slow; rank 1 waits for it and adds a little; rank 2 waits for rank 1."""
    trace = Trace(3)
    trace[0].call("assemble", 0, 300, line=5)
    trace[0].send(300, 300, to=1)
    trace[1].recv(0, 300, source=0, line=10)
    trace[1].call("relay", 300, 310, line=6)
    trace[1].send(310, 310, to=2)
    trace[2].recv(0, 310, source=1, line=11)
    trace[2].finalize(330)
    return trace.write()


def test_causes_are_followed_through_chains(chain, waits, causes):
    assert waits(chain, columns="rank seconds cause_rank root_rank root_function root_location") \
        == [(2, 310, 1, 0, "assemble", "app.c:5"), (1, 300, 0, 0, "assemble", "app.c:5")]
    assert causes(chain) == [(0, "assemble", 300, 300), (1, "relay", 10, 0)]


def test_critical_path_crosses_ranks(chain, critical):
    assert critical(chain) == [(0, "assemble", "app.c:5", 300), (2, "User_Code", "app.c:200", 20),
                               (1, "relay", "app.c:6", 10)]
    assert critical(chain, "--start=250ms", "--end=305ms") == [
        (0, "assemble", "app.c:5", 50), (1, "relay", "app.c:6", 5)]


def test_selection(chain, waits):
    assert waits(chain, "--start=0.1", "--end=305ms") == [("late_sender", 2, 1, 205),
                                                          ("late_sender", 1, 0, 200)]
    assert waits(chain, "--ranks=1") == [("late_sender", 1, 0, 300)]
    assert waits(chain, "--filter=p2pfilter(sender(1))") == [("late_sender", 2, 1, 310)]


def test_blame_goes_to_the_excess_and_not_to_the_last_region(causes):
    trace = Trace(2)
    for rank, uneven in zip(trace, (100, 200)):
        rank.call("uneven", 0, uneven)
        rank.call("even", uneven, uneven + 150)
        rank.collective("Barrier", uneven + 150, 350)
    assert causes(trace.write()) == [(1, "uneven", 100, 0)]


def test_a_wait_that_both_shared_is_not_passed_on(causes):
    trace = Trace(3)
    trace[0].collective("Bcast", 300, 300, root=0)
    for rank in trace[1:]:
        rank.collective("Bcast", 0, 300, root=0)
    trace[1].call("extra", 300, 310)
    trace[1].send(310, 310, to=2)
    trace[2].recv(300, 310, source=1)
    assert causes(trace.write()) == [(0, "User_Code", 600, 0), (1, "extra", 10, 0)]


def test_a_flush_is_blamed_on_the_tracer(causes):
    trace = Trace(2)
    trace[0].put("OVERHEAD", 0, at=0, values=[30 * MS])
    trace[0].send(40, 40, to=1)
    trace[1].recv(0, 40, source=0)
    assert causes(trace.write()) == [(0, "Overhead", 30, 0), (0, "User_Code", 10, 0)]


def test_long_runs_stay_exact(waits, causes, critical):
    """Long enough for the histories and the tree of paths to be compacted several times."""
    trace, rounds = Trace(2), 12000
    for step in range(rounds):
        start, slow = 10 * step, step % 2
        for rank in trace:
            rank.call("even", start, start + 2)
            if rank is trace[slow]:
                rank.call(f"slow{slow}", start + 2, start + 9)
            rank.collective("Barrier", start + (9 if rank is trace[slow] else 2), start + 10)
    path, half = trace.write(), rounds // 2
    assert waits(path, columns="rank count seconds") == [(0, half, 7 * half), (1, half, 7 * half)]
    assert causes(path) == [(0, "slow0", 7 * half, 0), (1, "slow1", 7 * half, 0)]
    profile = {row[:2]: row[3] for row in critical(path)}
    assert profile[0, "slow0"] == profile[1, "slow1"] == 7 * half
    assert sum(profile.values()) == 10 * rounds


def test_a_wait_outlasts_many_calls_of_its_cause(causes, critical):
    trace, calls = Trace(2), 20000
    for step in range(calls):
        trace[0].call("step", step, step + 1)
        trace[0].call("MPI_Wtime", step + 1, step + 1)
    trace[0].send(calls, calls, to=1)
    trace[1].recv(0, calls + 5, source=0, line=3)
    path = trace.write()
    assert causes(path) == [(0, "step", calls, 0)]
    assert critical(path) == [(0, "step", "app.c:1", calls), (1, "MPI_Recv", "app.c:3", 5)]


def test_a_skewed_clock_never_gives_a_receive_before_its_send(veritrace):
    trace = Trace(2, hosts=["a", "b"], skews=[5, 0])
    trace[0].send(10, 11, to=1)
    trace[1].recv(0, 12, source=0)
    path = trace.write()
    times = dict(pick(veritrace.csv("events", path), "kind time"))
    assert times["recv"] == times["send"] == 15
    assert "receives moved after their sends" in veritrace("verify", path).stdout


def test_threads_may_receive_in_another_order_than_they_posted(veritrace):
    trace = Trace(2)
    trace[0].recv(1, 51, source=1, size=16, line=10)
    trace[0].thread().recv(2, 21, source=1, size=8, line=11)
    trace[1].send(20, 21, to=0, size=8)
    trace[1].send(50, 51, to=0, size=16)
    path = trace.write()
    assert pick(veritrace.csv("waits", path), "location seconds") == [("app.c:10", 49),
                                                                      ("app.c:11", 18)]
    assert "matched: 2" in veritrace("verify", path).stdout


def test_threads_may_send_in_another_order_than_they_began(veritrace):
    trace = Trace(2)
    trace[0].send(1, 9, to=1, size=8)
    trace[0].thread().send(2, 3, to=1, size=16)
    trace[1].recv(10, 11, source=0, size=16)
    trace[1].recv(12, 13, source=0, size=8)
    assert "where threads may overtake: 2" in veritrace("verify", trace.write()).stdout


def test_a_new_thread_is_blamed_for_the_time_before_its_first_event(veritrace):
    trace = Trace(2)
    trace[0].recv(0, 101, source=1)
    worker = trace[1].thread()
    worker.call("pack", 90, 100, line=5)
    worker.send(100, 101, to=0, line=6)
    assert pick(veritrace.csv("waits", trace.write(), "--view=causes"),
                "function location seconds") == [("User_Code", "app.c:6", 90),
                                                 ("pack", "app.c:5", 10)]
