"""Findings about the machine, on planted traces, each beside its clean neighbours."""

import pytest

from analyzer.planted import MS, START, Trace

MB = 1_000_000


def use(rank, cpus="0-3", waited=0.0, size=lambda time: 100, threads=(), until=1000):
    """`waited` is the share of time spent waiting for a CPU; `threads` are further ones' CPUs."""
    for time in range(0, until + 1, 25):
        ticks, cpu = START + time * MS, round(time * MS * (1 - waited))
        rank.definitions.put("USAGE", ticks, cpu * (1 + len(threads)), round(time * waited),
                             round(time * MS * waited), round(size(time) * MB), 20 * MB)
        for tid, where in enumerate([cpus, *threads]):
            rank.definitions.put("THREAD_USAGE", 1 + tid, ticks, cpu, int(tid == 0), text=where)


def job(work, hosts=None):
    trace = Trace(len(work), hosts=hosts)
    trace[0].definitions.put("PROPERTY", text="cpus=4")
    for rank, milliseconds in zip(trace, work):
        rank.collective("Allreduce", milliseconds, 1000, sent=8, received=8)
    return trace


def found(veritrace, trace):
    return {row["name"]: row["detail"] for row in veritrace.csv("summary", trace.write())
            if row["name"] in ("shared_core", "slow_host", "memory_growth", "last_size")}


@pytest.mark.parametrize("ranks, words", [
    ([dict(cpus="1", waited=0.5)] * 2,
     "On node, ranks 0-1 share CPU 1, and waited for a CPU for 50% of the time (1000 involuntary "
     "switches). Give each rank a core of its own: 'mpiexec -bind-to core'."),
    ([dict(waited=0.3)] * 6, "'mpiexec -ppn 4 -bind-to core'"),
    ([dict(cpus=cpu, waited=0.6, threads=[cpu] * 2) for cpu in "01"],
     "3 busy threads of rank 0 share CPU 0"),
    ([dict(cpus=cpu, waited=0.5, threads=[cpu]) for cpu in "01"],
     "Give each rank a core for each of its threads, with 'mpiexec -bind-to core:2'"),
    ([dict(waited=0.3, threads=["0-3"])] * 3,
     "than its 4 CPUs, for example with OMP_NUM_THREADS=2 and 'mpiexec -ppn 2 -bind-to core:2'."),
    ([dict(waited=0.3, threads=["0-3"] * 5)],
     "OMP_NUM_THREADS=4 and 'mpiexec -ppn 1 -bind-to core:4'."),
    ([dict(cpus="0", waited=0.5), dict(cpus="1", waited=0.5)], None),
    ([dict(waited=0.5)] * 4, None),
    ([dict(cpus="1", waited=0.02)] * 2, None),
    ([dict(cpus="0", threads=["1"])], None)])
def test_shared_core(veritrace, ranks, words):
    trace = job([1000] * len(ranks))
    for rank, options in zip(trace, ranks):
        use(rank, **options)
    result = found(veritrace, trace)
    assert list(result) == ["shared_core"] * bool(words)
    assert not words or words in result["shared_core"]


def test_a_shared_core_loses_no_time_outside_the_run(veritrace):
    trace = job([1000, 1000])
    for rank in trace:
        use(rank, cpus="1", waited=0.5, until=2000)
        rank.call("MPI_Finalize", 1000, 2000)
    [finding] = [row for row in veritrace.csv("summary", trace.write())
                 if row["name"] == "shared_core"]
    assert finding["seconds"] == pytest.approx(1.0)


def test_a_shared_core_is_not_charged_with_the_load_of_others(veritrace):
    """The ranks had a fifth of their CPU, so each kept the other waiting for a tenth at most."""
    trace = job([1000, 1000])
    for rank in trace:
        use(rank, cpus="1", waited=0.9)
    [finding] = [row for row in veritrace.csv("summary", trace.write())
                 if row["name"] == "shared_core"]
    assert finding["seconds"] == pytest.approx(0.2)


@pytest.mark.parametrize("waited", [0, 0.5])
def test_waiting_for_ranks_that_were_in_mpi_is_not_uneven_work(veritrace, waited):
    """Nobody computes. Each rank in turn is slow to leave a call."""
    trace = Trace(4)
    for rank in trace:
        use(rank, cpus=str(rank.rank), waited=waited)
        for step in range(8):
            end = 100 * step + (90 if step % 4 == rank.rank else 10)
            rank.collective("Allreduce", 100 * step, end, line=1)
            rank.collective("Barrier", end, 100 * step + 100, line=2)
    [advice] = [row["detail"] for row in veritrace.csv("summary", trace.write())
                if row["name"] == "wait_at_barrier"]
    assert "mostly held up inside MPI" in advice and "Spread" not in advice
    assert ("measure on idle CPUs" in advice) == (waited > 0)


def test_equal_cpus_of_different_hosts_are_not_shared(veritrace):
    trace = job([1000, 1000], ["a", "b"])
    for rank in trace:
        use(rank, cpus="0", waited=0.5)
    assert found(veritrace, trace) == {}


@pytest.mark.parametrize("hosts, work, waited, words", [
    ("aabbcc", [500, 510, 990, 1000, 505, 495], 0, "Every rank on b took 1.98 times as long"),
    ("abc", [500, 1000, 500], 0.5, "The rank on b took 2.00 times as long"),
    ("abc", [500, 1000, 500], 0, None),
    ("aabb", [500, 500, 500, 1000], 0, None),
    ("aabb", [250, 500, 750, 1000], 0, None),
    ("aabb", [970, 970, 1000, 1000], 0, None),
    ("aabbcc", [10, 10, 1000, 1000, 1000, 1000], 0, None),
    ("aaaa", [500, 500, 1000, 1000], 0, None)])
def test_slow_host(veritrace, hosts, work, waited, words):
    trace = job(work, list(hosts))
    for rank, host in zip(trace, hosts):
        use(rank, waited=waited * (host == "b"))
    result = found(veritrace, trace)
    assert list(result) == ["slow_host"] * bool(words)
    assert not words or (words in result["slow_host"] and "--exclude=b" in result["slow_host"])


@pytest.mark.parametrize("size, grows", [
    (lambda time: 100 + time / 5, True),
    (lambda time: 100 + time / 5 if time < 1000 else 100, True),
    (lambda time: 100 + min(time, 300), False),
    (lambda time: 100 + 500 * (time > 900), False),
    (lambda time: 100 + time % 200, False),
    (lambda time: 100 + time / 200, False)])
def test_memory_growth(veritrace, size, grows):
    trace = job([1000, 1000])
    use(trace[0])
    use(trace[1], size=size)
    result = found(veritrace, trace)
    assert list(result) == ["memory_growth"] * grows
    assert not grows or "rank 1 kept growing, by 200.0 MB/s" in result["memory_growth"]


def test_a_killed_rank_shows_its_last_size(veritrace):
    trace = job([1000, 1000])
    use(trace[0])
    use(trace[1], size=lambda time: 100 + 2 * max(time - 2000, 0), until=3000)
    trace[1].die(9)
    result = found(veritrace, trace)
    assert result["last_size"] == \
        "When it was last seen, at 3.000 s, rank 1 had 2100 MB of resident memory."
    assert "by 2000.0 MB/s" in result["memory_growth"]
