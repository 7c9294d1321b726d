"""With --start and --ranks a command reads only a portion of the trace, and finds in it what it
finds in the whole."""

import re
import shutil
import struct
from pathlib import Path

import pytest

from analyzer.invariants import close, sums
from analyzer.planted import KINDS, MS, RANGES, WORLD, Trace, pick


@pytest.fixture(scope="module")
def ring(mpi, tmp_path_factory):
    return mpi.run(mpi.compile(Path(__file__).with_name("ahead.c")), ranks=2, preload="VT",
                   env={"VT_MEM_BLOCKSIZE": "8KB"}, cwd=tmp_path_factory.mktemp("ring")).trace


def test_messages_under_way_at_the_start_keep_their_partners(ring, veritrace):
    events = veritrace.csv("events", ring)
    sends = [row for row in events if row["kind"] == "send"]
    whole = {command: veritrace.csv(command, ring) for command in ("messages", "waits")}
    for send in sends[len(sends) // 2], sends[-40]:
        cut = round(send["time"] * 1e9)
        before, after = f"--end={cut}ns", f"--start={cut}ns"
        late = [row for row in veritrace.csv("events", ring, after) if row["time"] >= send["time"]]
        assert late == [row for row in events if row["time"] >= send["time"]]
        for command, key, columns in [("messages", "sender", ["count", "bytes", "total_s"]),
                                      ("waits", "rank", ["seconds"])]:
            parts = veritrace.csv(command, ring, before) + veritrace.csv(command, ring, after)
            for column in columns:
                assert sums(parts, key, column) == close(sums(whole[command], key, column))


def test_receives_in_a_damaged_block_do_not_shift_the_later_ones(ring, veritrace):
    """The block index lists that block, so the damage shows only when the replay comes to it."""
    for part in ring.parent.glob(ring.name + "*"):
        shutil.copy(part, part.name)
    (data,) = Path().glob(ring.name + ".*")
    content = bytearray(data.read_bytes())
    (chunk,) = [found.start() for found in re.finditer(b"VTck", content)
                if struct.unpack_from("<III", content, found.start() + 16) == (1, 1, 1)]
    content[chunk + 100] ^= 0xff
    data.write_bytes(content)
    events = veritrace.csv("events", ring.name, "--ranks=1")
    gap = [row["kind"] for row in events].index("gap")
    cut = round([row["time"] for row in events[:gap] if row["kind"] == "recv"][-1] * 1e9)
    parts = [row for flag in (f"--end={cut}ns", f"--start={cut}ns")
             for row in veritrace.csv("messages", ring.name, flag)]
    assert sums(parts, "sender", "total_s") == close(
        sums(veritrace.csv("messages", ring.name), "sender", "total_s"))


def test_fences_on_a_thread_that_does_nothing_else_keep_their_partners(veritrace):
    trace = Trace(2)
    helper = trace[0].thread()
    for rank in trace:
        rank.collective("Barrier", 1, 2)
    for at in range(10, 100):
        (helper if at % 2 else trace[0]).sync("fence", at, at + 0.5)
        trace[1].sync("fence", at, at + 0.5)
    trace[0].sync("fence", 110, 141)
    trace[1].sync("fence", 140, 141)
    assert pick(veritrace.csv("waits", trace.write(), "--start=105ms"), "kind rank seconds") == [
        ("wait_at_fence", 0, 30)]


def test_a_range_keeps_the_depth_at_which_it_began(veritrace):
    trace = Trace(1)
    track = trace[0].thread(RANGES)
    track.push("early", 1, lane=1)
    track.push("long", 2, lane=2)
    track.pop(3, lane=1)
    for at in range(4, 50):
        track.push("short", at, lane=3)
        track.pop(at + 0.5, lane=3)
    track.pop(70, lane=2)
    assert pick(veritrace.csv("events", trace.write(), "--start=60ms"), "function depth") == [
        ("long", 1)]


def test_a_late_receiver_does_not_appear_where_the_interval_begins(veritrace):
    """Rank 0 waits for rank 1, which is finished by 900 ms. Rank 2 adds too little to count."""
    trace = Trace(3)
    for rank in trace:
        for at in range(1, 40):
            rank.call("MPI_Comm_rank", at, at)
    trace[0].wait(100, 960, trace[0].irecv(50, source=1), trace[0].isend(50, to=2),
                  name="MPI_Waitall")
    trace[1].send(900, 900, to=0)
    for _ in range(40):
        trace[1].call("MPI_Comm_rank", 901, 901)
    trace[2].recv(950, 951, source=0)
    path = trace.write()
    assert pick(veritrace.csv("waits", path), "kind seconds") == [("late_sender", 800)]
    assert veritrace.csv("waits", path, "--start=920ms") == []


def test_a_region_that_began_in_the_lead_in_is_still_open(veritrace):
    trace = Trace(2)
    for rank in trace:
        with rank.inside("solve", 1, 300):
            for at in range(2, 200):
                rank.collective("Barrier", at, at + 0.5)
            rank.collective("Barrier", 200 + 50 * rank.rank, 251)
    path = trace.write()
    assert pick(veritrace.csv("waits", path, "--start=210ms", "--view=causes"),
                "rank function seconds") == [(1, "solve", 40)]
    assert pick(veritrace.csv("events", path, "--start=260ms", "--end=270ms"),
                "function time duration") == [("solve", 1, 299)] * 2


def test_a_message_that_is_logged_after_the_end_counts_where_it_began(veritrace):
    trace = Trace(2)
    for at in range(1, 60000):
        trace[0].call("MPI_Comm_rank", at, at)
    trace[0].function("VT_log", "VT_API")
    trace[0].put("LOGGED", WORLD, KINDS["SEND"], 0, 1, 0, 0, 0, 1, at=60000,
                 values=(64, 0, 59995 * MS))
    assert pick(veritrace.csv("messages", trace.write(), "--end=10ms"), "count bytes") == [(1, 64)]


@pytest.fixture
def chain():
    """Rank 0 sends to 1, and 3 does too, in vain."""
    trace = Trace(4)
    for rank in trace:
        rank.push("phase", 1)
        rank.pop(2)
    trace[0].send(10, 11, to=1, size=100)
    trace[1].recv(5, 12, source=0, size=100)
    trace[3].send(20, 21, to=1, size=7)
    return trace.write()


def test_messages_of_some_ranks_include_those_never_received(veritrace, chain):
    rows = veritrace.csv("messages", chain, "--ranks=1")
    assert sorted(pick(rows, "sender receiver bytes total_s")) == [(0, 1, 100, 2), (3, 1, 7, 1)]


@pytest.mark.parametrize("command", ["events", "ranges"])
def test_some_ranks_are_as_among_all(veritrace, chain, command):
    flags = ["--by-rank"] * (command == "ranges")
    every = veritrace.csv(command, chain, *flags)
    assert veritrace.csv(command, chain, "--ranks=1", *flags) == [
        row for row in every if row["rank"] == 1] != []
