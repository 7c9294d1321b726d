"""Merged jobs keep their own traffic and times, and are placed on one clock."""

import pytest

from analyzer.planted import Trace, pick
from tools.samples import calls, snapshot, tool


def job(name, at, hosts, skews):
    trace = Trace(2, hosts, skews, bare=True)
    trace[0].send(at, at + 1, to=1)
    trace[1].recv(at + 2, at + 3, source=0)
    return trace.write(name)


@pytest.mark.parametrize("hosts, skews, flags, starts", [
    (["c", "d"], [500, 500], [], [600, 602]),
    (["c", "d"], [-500, -500], [], [-400, -398]),
    (["c", "b"], [500, 500], [], [100, 102]),  # the shared host outranks the time of day
    (["c", "d"], [500, 510], ["--align", "start"], [0, 12])])
def test_placement(veritrace, hosts, skews, flags, starts):
    veritrace("merge", job("a.stf", 0, ["a", "b"], [0, 0]), job("b.stf", 100, hosts, skews),
              "-o", "both", *flags)
    rows = [row for row in veritrace.csv("events", "both.stf") if row["kind"] == "call"]
    times = dict(pick(rows, "rank time"))
    assert [times[rank] - times[0] for rank in range(4)] == [0, 2, *starts]
    assert pick(veritrace.csv("messages", "both.stf"), "sender receiver count") == [
        (0, 1, 1), (2, 3, 1)]


def test_real_jobs(mixed, died, veritrace):
    table = veritrace("merge", mixed, mixed, died, "-o", "all.stf").stdout
    assert [line.split()[:3] for line in table.splitlines()[1:]] == [
        ["1", "0", "3"], ["2", "3", "3"], ["3", "6", "3"]]
    assert calls(veritrace, "all.stf") == {
        (rank + 3 * number, function): count for number, trace in enumerate([mixed, mixed, died])
        for (rank, function), count in calls(veritrace, trace).items()}

    veritrace("merge", mixed, mixed, "-o", "twice.stf")
    veritrace("verify", "twice.stf")
    once = pick(veritrace.csv("messages", mixed), "sender receiver count bytes total_s")
    twice = pick(veritrace.csv("messages", "twice.stf"), "sender receiver count bytes total_s")
    assert sorted(twice) == sorted(
        (a + first, b + first, count, size, pytest.approx(time, abs=1e-4))
        for a, b, count, size, time in once for first in (0, 3))
    names = {row["communicator"] for row in veritrace.csv("collectives", "twice.stf")}
    assert {"COMM_WORLD", "COMM_WORLD (job 2)"} <= names


def test_failures_change_nothing():
    traces = [job(name, 0, None, None) for name in ("a.stf", "b.stf", "older.stf")]
    before = snapshot()
    for words, options, cause in [([*traces[:2], "-o", "a.stf"], {}, "choose another name"),
                                  ([traces[0], "absent.stf", "-o", "c.stf"], {}, "absent.stf"),
                                  ([*traces[:2], "-o", "older.stf"], {"most_bytes": 300}, "large")]:
        assert cause in tool("veritrace", "merge", *words, status=1, **options).stderr
    assert snapshot() == before
