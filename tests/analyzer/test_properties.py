"""Random runs, from seeds. The commands and the viewer must agree with one another, and with what
the generator knows."""

import random
import signal
from collections import Counter

import pytest

from analyzer.invariants import check_commands, close, sums
from analyzer.planted import COLLECTIVE_IO, MS, NONBLOCKING, NONE, PATTERNS, WORLD, Trace
from viewer.browser import serving


class Run:
    """Plays a legal program step by step. Times are whole milliseconds."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.trace = Trace(self.random.randint(2, 5))
        self.now = [0] * len(self.trace)
        self.overhead = self.waiting = self.messages = self.bytes = 0
        for _ in range(60):
            self.random.choice([self.compute, self.compute, self.message, self.polled_message,
                                self.collective])()
        self.end = max(self.now) + 50
        if seed % 3 == 0:
            self.hang()
        else:
            for rank in self.trace:
                rank.finalize(self.end)
        self.path = self.trace.write()

    def spend(self, rank, most):
        self.now[rank.rank] += self.random.randint(1, most)
        return self.now[rank.rank]

    def perhaps_flush(self, rank):
        if self.random.random() < 0.2:
            start = self.now[rank.rank]
            rank.overhead(start, self.spend(rank, 30))
            self.overhead += self.now[rank.rank] - start

    def enter(self, rank, name):
        rank.enter(name, self.now[rank.rank], line=self.random.randint(1, 2))
        self.perhaps_flush(rank)

    def leave(self, rank, not_before=0):
        self.waiting += max(not_before - self.now[rank.rank], 0)
        self.now[rank.rank] = max(self.now[rank.rank], not_before)
        self.spend(rank, 3)
        self.perhaps_flush(rank)
        rank.put("LEAVE", at=self.now[rank.rank])

    def compute(self):
        rank = self.random.choice(self.trace)
        rank.push("phase", self.spend(rank, 20))
        self.enter(rank, self.random.choice(["assemble", "solve"]))
        if self.random.random() < 0.5:
            rank.pop(self.spend(rank, 20))
            self.leave(rank)
        else:
            self.leave(rank)
            rank.pop(self.spend(rank, 20))
        self.perhaps_flush(rank)

    def send(self):
        """A buffered send. Returns the receiver, the keys of its RECV and the start of the send."""
        sender, receiver = self.random.sample(self.trace, 2)
        size, tag = self.random.randint(1, 5000), self.random.randint(0, 2)
        self.enter(sender, "MPI_Bsend")
        sender.put("SEND", WORLD, receiver.rank, tag, size, 4)
        start = self.now[sender.rank]
        self.leave(sender)
        self.messages, self.bytes = self.messages + 1, self.bytes + size
        return receiver, (WORLD, sender.rank, tag, size), start

    def message(self):
        receiver, keys, start = self.send()
        self.enter(receiver, "MPI_Recv")
        receiver.put("POST", *keys[:3], 0)
        receiver.put("RECV", 0, 1, *keys)
        self.leave(receiver, start)

    def polled_message(self):
        receiver, keys, start = self.send()
        self.enter(receiver, "MPI_Irecv")
        receiver.put("POST", *keys[:3], NONBLOCKING)
        self.leave(receiver)
        now = self.now[receiver.rank]
        if start > now:
            receiver.polls(now, start, count=2000, busy=(start - now) / 2, line=3)
            self.waiting += (start - now) / 2
            self.now[receiver.rank] = start
        self.enter(receiver, "MPI_Test")
        receiver.put("RECV", 0, 1, *keys)
        self.leave(receiver)

    def collective(self):
        pattern = self.random.choice(["Barrier", "Allreduce", "File_write_all"])
        for rank in self.trace:
            self.enter(rank, "MPI_" + pattern)
            if pattern in PATTERNS:
                rank.put("COLLECTIVE", WORLD, PATTERNS[pattern], rank.function("MPI_" + pattern),
                         NONE, 8, 8, 0, 0)
            else:
                rank.put("IO", 1, 1, 100, COLLECTIVE_IO, values=[-1])
        last = max(self.now)
        for rank in self.trace:
            self.leave(rank, last)

    def hang(self):
        for rank in self.trace:
            if self.random.random() < 0.7:
                rank.recv(self.now[rank.rank], None, self.random.randrange(len(self.trace)), tag=9)
                self.waiting += self.end - self.now[rank.rank]
            rank.die(signal.SIGTERM, self.end)


def times(summary):
    return {row["name"]: row["seconds"] for row in summary if row["section"] == "time"}


@pytest.mark.parametrize("seed", range(9))
def test_the_commands_agree(veritrace, seed):
    run = Run(seed)
    summary, functions, _ = check_commands(veritrace, run.path)
    whole = times(summary)
    assert (whole["overhead"], whole["waiting"]) == close((run.overhead / 1e3, run.waiting / 1e3))
    assert whole["computation"] + whole["mpi"] + whole["overhead"] == close(
        len(run.trace) * run.end / 1e3)
    ideal = [row for row in veritrace.csv("idealize", run.path) if row["rank"] != ""]
    for name in ("computation", "overhead"):
        assert sum(row[name + "_s"] for row in ideal) == close(whole[name])
    assert sum(row["seconds"] for row in veritrace.csv("waits", run.path, "--view=critical-path")
               ) == close(run.end / 1e3)
    veritrace("verify", run.path)

    cut = run.random.randrange(1, run.end * MS)
    halves = [[f"--end={cut}ns"], [f"--start={cut}ns"]]
    parts = [check_commands(veritrace, run.path, *flags) for flags in halves]
    for name, seconds in whole.items():
        assert sum(times(part[0])[name] for part in parts) == close(seconds), name
    for column in ("calls", "self_s", "total_s"):
        joined = sums(parts[0][1] + parts[1][1], "function", column)
        assert all(joined[row["function"]] == close(row[column]) for row in functions
                   if row["function"] not in ("User_Code", "MPI_Test") or column != "calls")
    messages = [row for flags in halves for row in veritrace.csv("messages", run.path, *flags)]
    assert [sum(row[name] for row in messages) for name in ("count", "bytes")] == [
        run.messages, run.bytes]
    by_rank = [times(veritrace.csv("summary", run.path, f"--ranks={ranks}"))
               for ranks in ("0", f"1-{len(run.trace) - 1}")]
    assert {name: by_rank[0][name] + by_rank[1][name] for name in whole} == close(whole)


def in_rows(numbers, width):
    return [numbers[at:at + width] for at in range(0, len(numbers), width)]


@pytest.mark.parametrize("seed", range(20, 24))
def test_the_viewer_agrees_with_the_commands(veritrace, seed):
    run = Run(seed)
    start = run.random.randrange(run.end // 2) * MS
    with serving(run.path) as server:
        names = [name for name, *_ in server.ask("meta")["functions"]]
        for interval in ({}, dict(start=start, end=start + run.end // 3 * MS)):
            flags = [f"--{name}={time}ns" for name, time in interval.items()]
            own = sums(veritrace.csv("functions", run.path, *flags), "function", "self_s")
            assert {names[fn]: self / 1e9 for *_, fn, _, self, _ in
                    in_rows(server.ask("profile", **interval)["flat"], 7)} == close(dict(own))
            answer = server.ask("summary", **interval)
            assert {fact["name"]: fact["time"] / 1e9 for fact in answer["facts"]
                    if fact["section"] == "time"}.items() <= times(
                        veritrace.csv("summary", run.path, *flags)).items()
            waited = sums(veritrace.csv("waits", run.path, *flags), "function", "seconds")
            for fn, transfer, waiting in in_rows(answer["breakdown"], 3):
                assert waiting / 1e9 == close(waited[names[fn]])
                if names[fn] != "MPI_File_write_all":
                    assert (transfer + waiting) / 1e9 == close(own[names[fn]]), names[fn]

        scene = server.ask("scene", start=0, end=1 << 33, bins=16, bands="j0")
    functions = {state: names[fn] for state, _, fn, _ in in_rows(scene["states"], 4)}
    drawn, table = Counter(), iter(scene["bands"][0]["bins"])
    for count in table:
        for _ in range(count):
            state, share = next(table), next(table)
            drawn[functions[state]] += share / 10000 * scene["step"] / 1e9
    for row in veritrace.csv("functions", run.path):
        assert drawn[row["function"]] == pytest.approx(row["self_s"], abs=0.003), row["function"]
