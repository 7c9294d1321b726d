"""Figures that are easily booked under the wrong name, on planted traces."""

import random
import re
import signal

import pytest

from analyzer.planted import ANY, NONE, PATTERNS, RANGES, WORLD, Trace, pick


def seconds(veritrace, path, section, column="seconds"):
    """A section of the summary, with times in milliseconds."""
    rows = [row for row in veritrace.csv("summary", path)
            if row["section"] == section and row[column] != ""]
    return dict(pick(rows, "name " + column))


def waits(veritrace, path, columns, *flags):
    return pick(veritrace.csv("waits", path, *flags), columns)


def critical(veritrace, path):
    return set(waits(veritrace, path, "rank function seconds", "--view=critical-path"))


def test_flushes_inside_calls_are_no_mpi_time(veritrace):
    """The sender flushes before it sends; the receiver before and after it waits."""
    trace = sender, receiver = Trace(2)
    with sender.inside("MPI_Send", 10, 41, line=10):
        sender.overhead(10, 40)
        sender.put("SEND", WORLD, 1, 0, 8, 0)
    with receiver.inside("MPI_Recv", 0, 100, line=11):
        receiver.overhead(0, 5)
        receiver.put("POST", WORLD, 0, 0, 0)
        receiver.overhead(42, 100)
        receiver.put("RECV", 0, 1, WORLD, 0, 0, 8)
    sender.finalize(100)
    path = trace.write()
    split = seconds(veritrace, path, "time")
    assert (split["mpi"], split["waiting"], split["overhead"]) == (38, 35, 93)
    assert seconds(veritrace, path, "finding") == dict(
        tracing_overhead=93, late_sender=35, mpi_call=2)
    assert pick(veritrace.csv("messages", path), "total_s") == [(2,)]
    assert waits(veritrace, path, "rank function", "--view=causes")[0] == (0, "Overhead")
    assert pick(veritrace.csv("idealize", path, "-o", "ideal.stf"),
                "overhead_s interconnect_s") == [(30, 1), (63, 1)]
    assert seconds(veritrace, "ideal.stf", "time")["overhead"] == 93


def test_a_flush_after_a_wait_is_on_the_critical_path_as_overhead(veritrace):
    trace = Trace(2)
    with trace[0].inside("MPI_Barrier", 0, 50):
        trace[0].put("COLLECTIVE", WORLD, PATTERNS["Barrier"], trace[0].function("MPI_Barrier"),
                     NONE, 0, 0, 0, 0)
        trace[0].overhead(21, 50)
    trace[1].collective("Barrier", 20, 21)
    path = trace.write()
    assert critical(veritrace, path) == {
        (1, "User_Code", 20), (0, "MPI_Barrier", 1), (0, "Overhead", 29)}
    assert pick(veritrace.csv("collectives", path), "total_s") == [(22,)]
    assert seconds(veritrace, path, "efficiency")["ideal_runtime"] == 49


def test_a_wait_in_a_probing_loop_belongs_to_the_probes(veritrace):
    trace = Trace(2)
    trace[0].polls(0, 100, count=5000, busy=80, name="MPI_Iprobe", line=7)
    trace[0].call("MPI_Iprobe", 100, 100, line=7)
    trace[0].recv(100, 101, source=1, line=8)
    trace[1].send(100, 101, to=0)
    path = trace.write()
    assert waits(veritrace, path, "kind function location seconds") == [
        ("late_sender", "MPI_Iprobe", "app.c:7", 80)]
    assert "polling" not in seconds(veritrace, path, "finding")


def killed(trace, at):
    for rank in trace:
        rank.die(signal.SIGTERM, at)
    return trace.write()


def test_a_killed_job_is_counted_to_its_end(veritrace):
    """Rank 2 computes to the end. Rank 1 waits for it, and rank 0 for rank 1."""
    trace = Trace(3)
    trace[0].recv(100, None, source=1, line=10)
    trace[1].irecv(100, source=2)
    trace[1].call("MPI_Waitall", 100, None, line=11)
    path = killed(trace, 4000)
    split = seconds(veritrace, path, "time")
    assert (split["computation"], split["mpi"], split["waiting"]) == (4200, 7800, 7800)
    efficiency = seconds(veritrace, path, "efficiency", "fraction")
    assert (efficiency["load_balance"], efficiency["communication"]) == (0.35, 1)
    assert waits(veritrace, path,
                 "kind rank location seconds cause_rank root_rank root_function") == [
        ("late_sender", 0, "app.c:10", 3900, 1, 2, "User_Code"),
        ("late_sender", 1, "app.c:11", 3900, 2, 2, "User_Code")]
    assert critical(veritrace, path) == {(2, "User_Code", 4000)}
    assert waits(veritrace, path, "rank seconds", "--start=1", "--end=2") == [(0, 1000), (1, 1000)]


def test_a_deadlock_is_waiting(veritrace):
    trace = Trace(4)
    trace[0].recv(10, None, source=1, line=10)
    trace[1].recv(20, None, source=0, line=11)
    trace[2].collective("Bcast", 30, None, root=1, line=12)
    trace[3].recv(40, None, source=ANY, line=13)
    path = killed(trace, 1000)
    assert waits(veritrace, path, "kind rank seconds cause_rank root_location") == [
        ("late_sender", 0, 990, 1, "app.c:11"), ("late_sender", 1, 980, 0, "app.c:10"),
        ("late_broadcast", 2, 970, 1, "app.c:10"), ("late_sender", 3, 960, -1, "app.c:13")]
    found = seconds(veritrace, path, "finding", "detail")
    assert "That call never returned" in found["late_sender"]
    assert seconds(veritrace, path, "efficiency", "fraction")["transfer"] == 1


def test_a_polling_loop_that_never_ends_is_waiting(veritrace):
    trace = Trace(2)
    trace[0].irecv(0, source=1)
    trace[0].polls(0, 1000, count=5000, busy=900)
    path = killed(trace, 1000)
    assert waits(veritrace, path, "kind function seconds cause_rank") == [
        ("late_sender", "MPI_Test", 900, 1)]
    assert list(seconds(veritrace, path, "finding")) == ["late_sender"]


def test_ranks_in_finalize_wait_for_one_that_never_comes(veritrace):
    trace = Trace(2)
    trace[0].call("MPI_Finalize", 100, None)
    assert seconds(veritrace, killed(trace, 1000), "finding") == {"idle_at_end": 900}


def test_the_last_wait_of_a_killed_job_has_its_own_length_and_advice(veritrace):
    trace = Trace(2)
    trace[0].collective("Barrier", 3000, None)
    text = " ".join(veritrace("summary", killed(trace, 5000)).stdout.split())
    assert "held up by: rank 1; the longest wait had lasted 2.0 s" in text
    assert "s, rank 1 kept 1 rank waiting for 2.000 s" in text
    assert "The call never returned." in text and "Spread the work" not in text


def test_nobody_held_up_a_job_that_was_killed_in_a_short_wait(veritrace):
    trace = Trace(2)
    trace[0].collective("Barrier", 4999, None)
    assert "held up by" not in veritrace("summary", killed(trace, 5000)).stdout


@pytest.mark.parametrize("send_first", [True, False])
@pytest.mark.parametrize("size, posted, expected", [
    (8, 80, ("late_sender", 80)), (8, 82, ("late_sender", 80)), (8, 160, ("late_receiver", 160)),
    (10**6, 80, ("late_sender", 80)), (10**6, 82, ("late_receiver", 82))])
def test_an_exchange_with_a_late_partner_waits_for_its_send(veritrace, send_first, size, posted,
                                                            expected):
    trace = early, late = Trace(2)
    requests = [early.isend(0, 1, size=size), early.irecv(0, 1)]
    early.wait(0, posted + 1, *(requests if send_first else requests[::-1]), name="MPI_Waitall")
    requests = [late.isend(80, 0), late.irecv(posted, 0, size=size)]
    late.wait(posted + 1, posted + 2, *requests, name="MPI_Waitall")
    assert waits(veritrace, trace.write(), "kind seconds") == [expected]


def test_a_collective_write_waits_for_the_last_rank(veritrace):
    trace = Trace(2)
    trace[0].write_all(0, 90)
    trace[1].write_all(80, 90)
    path = trace.write()
    assert waits(veritrace, path, "kind rank function seconds cause_rank") == [
        ("wait_at_io", 0, "MPI_File_write_all", 80, 1)]
    assert seconds(veritrace, path, "finding") == dict(wait_at_io=80, file_io=20)
    assert pick(veritrace.csv("idealize", path), "io_s imbalance_s interconnect_s") == [
        (10, 80, 0), (10, 0, 0)]


def test_a_collective_write_that_does_not_synchronise_is_no_wait(veritrace):
    trace = Trace(3)
    for rank, start in zip(trace, (0, 5, 50)):
        rank.write_all(start, start + 10)
    assert veritrace.csv("waits", trace.write()) == []


def test_the_critical_path_follows_openmp_forks_and_joins(veritrace):
    """The worker is the slower before the first barrier, and the primary thread after it."""
    trace = Trace(1)
    primary, worker = trace[0], trace[0].worker()
    for start in (0, 100):
        primary.call("serial", start, start + 10)
        for thread, first, second in [(primary, 20, 90), (worker, 60, 61)]:
            with thread.inside("parallel at app.c:5", start + 10, start + 91, group="OpenMP"):
                thread.call(f"first{thread.number}", start + 10, start + first)
                left = 60.5 if thread is worker else 62
                thread.call("barrier", start + first, start + left, group="OpenMP")
                thread.call(f"second{thread.number}", start + left, start + second)
                thread.call("implicit barrier", start + second, start + 91, group="OpenMP")
    rows = waits(veritrace, trace.write(), "function seconds", "--view=critical-path")
    assert dict(rows) == {"serial": 20, "first2": 100, "barrier": 4, "second1": 56,
                          "implicit barrier": 2, "User_Code": 9}


def test_a_filtered_trace_counts_each_message_once_whatever_the_clocks_say(veritrace):
    """Each receive seems to end 4 ms before its send starts. Every third send was left out."""
    trace = sender, receiver = Trace(2, hosts=["a", "b"], skews=[5, 0])
    sender.definitions.put("PROPERTY", text="filtered=SYMBOL")
    for step in range(30):
        if step % 3 == 1:
            sender.put("SKIPPED", 40, 0, WORLD, 1, step % 2, 0, values=[1])
        else:
            sender.send(10 * step, 10 * step + 1, to=1, size=step, tag=step % 2)
        receiver.recv(10 * step, 10 * step + 1, source=0, size=step, tag=step % 2)
    path = trace.write()
    assert pick(veritrace.csv("messages", path), "count bytes") == [(30, sum(range(30)))]
    assert "matched: 20" in veritrace("verify", path).stdout


def test_polls_at_two_lines_get_their_times_and_no_more_than_there_is(veritrace):
    """Spread evenly, the two would take 140% of the second half."""
    trace = Trace(1)
    trace[0].polls(0, 100, count=100, busy=50)
    trace[0].polls(50, 100, count=100, busy=45, name="MPI_Iprobe")
    trace[0].finalize(100)
    path = trace.write()

    def profile(*flags):
        return {name: time for name, time in pick(veritrace.csv("functions", path, *flags),
                                                  "function self_s") if time}
    assert profile() == dict(MPI_Test=50, MPI_Iprobe=45, User_Code=5)
    assert sum(profile("--start=50ms").values()) == 50


def overlapping_ranges(count):
    """Start/end ranges that end in a random order. Returns the trace and each one's times."""
    trace = Trace(1)
    track = trace[0].thread(role=RANGES)
    ends = random.Random(count).sample(range(count, 3 * count), count)
    events = [(3 * lane + 1, lane, True) for lane in range(count)]
    events += [(3 * end + 2, lane, False) for lane, end in enumerate(ends)]
    for at, lane, opens in sorted(events):
        if opens:
            track.push(f"request{lane % 3}", at, lane)
        else:
            track.pop(at, lane)
    return trace.write(), [(3 * lane + 1, 3 * end + 2) for lane, end in enumerate(ends)]


def test_ranges_that_overlap_keep_their_times(veritrace):
    path, times = overlapping_ranges(3000)
    totals = {f"request{name}": sum(end - start for start, end in times[name::3])
              for name in range(3)}
    assert dict(pick(veritrace.csv("ranges", path), "range total_s")) == totals
    rows = [row for row in veritrace.csv("functions", path, "--view=tree")
            if row["class"] == "NVTX"]
    assert dict(pick(rows, "function total_s")) == totals and len(rows) == 3
    assert round(1000 * sum(row["self_s"] for row in rows)) == max(end for _, end in times) - 1


def test_paused_time_is_nobodys_even_in_a_killed_job(veritrace):
    trace = Trace(1)
    for at, paused in [(10, 1), (50, 0), (55, 1)]:
        trace[0].put("PAUSE", paused, at=at)
    assert seconds(veritrace, killed(trace, 1000), "time")["computation"] == 15


def never_received(trace):
    trace[0].send(1, 2, to=1)


def root_alone(trace):
    trace[0].collective("Bcast", 1, 2, root=0)


def root_alone_before_a_barrier(trace):
    root_alone(trace)
    for rank in trace:
        rank.collective("Barrier", 3, 4)


def never_sent(trace):
    trace[0].recv(1, 2, source=1)


def barrier_alone(trace):
    trace[0].collective("Barrier", 1, 2)


def barrier_ended_like_a_receive(trace):
    """The receive does not say what it got, so it would take any message."""
    trace[0].send(1, 2, to=1)
    trace[0].collective("Barrier", 3, 4)
    with trace[1].inside("MPI_Barrier", 3, 4, 1):
        trace[1].put("COLLECTIVE", WORLD, PATTERNS["Barrier"], trace[1].function("MPI_Barrier"),
                     NONE, 0, 0, 0, 0)
        trace[1].put("RECV", 0, 1, WORLD, 0, 0, -1)


@pytest.mark.parametrize("plant, status, detail", [
    (never_received, "note", "messages that the program never received: 1"),
    (barrier_ended_like_a_receive, "note", "messages that the program never received: 1"),
    (root_alone, "note", "collectives that some member never called: 1"),
    (root_alone_before_a_barrier, "note", "collectives whose members made different calls: 1"),
    (never_sent, "fault", "receives without a send: 1"),
    (barrier_alone, "fault", "barriers that ended without all members: 1")])
def test_verify_tells_a_sloppy_program_from_a_damaged_trace(veritrace, plant, status, detail):
    trace = Trace(2)
    plant(trace)
    result = veritrace("verify", trace.write(), check=False)
    assert re.search(f"{status} +{detail}", result.stdout)
    assert result.returncode == (status == "fault")


def test_a_trace_without_events_is_not_sound(veritrace):
    result = veritrace("verify", Trace(2, bare=True).write(), check=False)
    assert result.returncode == 1 and "no rank has any events" in result.stdout


def test_openshmem_time_has_its_own_name(veritrace):
    trace = Trace(2, bare=True)
    for pe, arrival in zip(trace, (10, 40)):
        pe.call("shmem_init", 0, 5, group="SHMEM")
        with pe.inside("shmem_barrier_all", arrival, 41, group="SHMEM"):
            pe.put("COLLECTIVE", WORLD, PATTERNS["Barrier"], 0, NONE, 0, 0, 0, 0)
        pe.call("MPI_Comm_rank", 41, 42)
    split = seconds(veritrace, trace.write(), "time")
    assert {name: time for name, time in split.items() if time} == dict(
        computation=40, mpi=2, shmem=32, shmem_waiting=30, shmem_setup=10)
