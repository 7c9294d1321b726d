"""OTF2 exports, as libotf2's own tools and ViTE read them, and imports."""

import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from analyzer.planted import MS, Trace, pick
from analyzer.test_figures import overlapping_ranges
from tools.samples import MESSAGES, MIXED, SEND_LINE, annotated, calls, snapshot, tool

otf2 = pytest.importorskip("otf2")
pytestmark = pytest.mark.skipif(not shutil.which("otf2-print"), reason="otf2-tools is missing")


@pytest.fixture(autouse=True)
def needs_libotf2(veritrace):
    if "OTF2: yes" not in veritrace("version").stdout:
        pytest.skip("this build lacks libotf2")


def export(trace, *flags):
    """The anchor file, which otf2-print has accepted."""
    tool("veritrace", "export", "--to", "otf2", "-o", "out", trace, *flags)
    anchor = Path("out", Path(trace).stem + ".otf2")
    printed = subprocess.run(["otf2-print", "-Werror", "-A", anchor], capture_output=True,
                             text=True, check=True)
    assert printed.stderr == "" and "INVALID" not in printed.stdout
    return anchor


def read(anchor):
    """(rank, location, kind, event) for each event. Checks nesting and the counts of events."""
    with otf2.reader.open(str(anchor)) as archive:
        events = [(int(location.group.name.split()[-1]), location, type(event).__name__, event)
                  for location, event in archive.events]
    stacks = {}
    for _, location, kind, event in events:
        if kind == "Enter":
            stacks.setdefault(location, []).append(event.region)
        if kind == "Leave":
            assert stacks[location].pop() is event.region
    assert not any(stacks.values())
    for location, count in Counter(each[1] for each in events).items():
        assert location.number_of_events == count
    return events


def entered(events):
    return Counter((rank, event.region.name) for rank, _, kind, event in events if kind == "Enter")


def attributes(event):
    return {key.name: value for key, value in (event.attributes or {}).items()}


def world_rank(comm, peer):
    return int(comm.group.members[peer].group.name.split()[-1])


def test_a_job_keeps_its_counts(mixed, veritrace):
    events = read(export(mixed))
    assert entered(events) == calls(veritrace, mixed)
    assert MESSAGES == sorted(
        (rank, world_rank(e.communicator, e.receiver), e.msg_tag, e.msg_length)
        for rank, _, kind, e in events if kind in ("MpiSend", "MpiIsend"))
    assert MESSAGES == sorted(
        (world_rank(e.communicator, e.sender), rank, e.msg_tag, e.msg_length)
        for rank, _, kind, e in events if kind in ("MpiRecv", "MpiIrecv"))

    kinds = Counter(kind for _, _, kind, _ in events)
    per_rank = dict(MpiIsend=5, MpiIsendComplete=5, MpiIrecvRequest=7, MpiIrecv=6,
                    MpiRequestCancelled=1, NonBlockingCollectiveRequest=1,
                    NonBlockingCollectiveComplete=1, RmaPut=1, RmaGet=1, RmaAtomic=1,
                    RmaOpCompleteNonBlocking=3, RmaCollectiveBegin=3, RmaCollectiveEnd=3,
                    RmaGroupSync=4, RmaRequestLock=1, RmaReleaseLock=1, RmaSync=1,
                    IoOperationBegin=3, IoOperationIssued=1, IoOperationComplete=3)
    assert {kind: kinds[kind] / 3 for kind in per_rank} == per_rank
    assert kinds["MpiCollectiveBegin"] == kinds["MpiCollectiveEnd"] == sum(
        row["calls"] for row in veritrace.csv("collectives", mixed)) - 3
    assert [(e.root, e.size_received) for rank, _, kind, e in events if rank == 0
            and kind == "MpiCollectiveEnd" and e.collective_op == otf2.CollectiveOp.BCAST] == [
        (0, 16)]
    assert len({location for _, location, _, _ in events}) == 6

    source = next(attributes(e)["SOURCE_CODE_LOCATION"] for rank, _, kind, e in events
                  if rank == 0 and kind == "Enter" and e.region.name == "MPI_Send")
    assert (Path(source.file).name, source.line_number) == (MIXED.name, SEND_LINE)


def test_a_job_that_died(died, veritrace):
    anchor = export(died)
    assert entered(read(anchor)) == calls(veritrace, died)
    veritrace("import", anchor, "-o", "back.stf")
    assert calls(veritrace, "back.stf") == calls(veritrace, died)


def test_ranges_counters_and_gpu_work():
    events = read(export(annotated(), "--polls", 999))
    rows = {}
    for rank, location, kind, event in events:
        if rank == 0 and kind in ("Enter", "Leave"):
            rows.setdefault(location.name, []).append((event.region.name, event.time / MS))
    assert rows == {
        "Thread 0": [("nested", 0), ("MPI_Send", 1), ("MPI_Send", 2), ("nested", 3), ("solve", 5),
                     ("solve", 9), ("MPI_Test", 10), ("MPI_Test", 14), ("MPI_Send", 30),
                     ("MPI_Send", 31)],
        "Thread 0, ranges 1": [("crossing", 4), ("crossing", 6)],
        "Thread 1": [("kernel", 9), ("kernel", 12)],
        "Thread 2": [("first", 1), ("first", 3)],
        "Thread 2 2": [("second", 2), ("second", 4)]}
    begins = {e.region.name: (location, attributes(e))
              for _, location, kind, e in events if kind == "Enter"}
    assert begins["nested"][1] == {"step": -7, "phase": "warm"}
    assert begins["MPI_Test"][1]["calls"] == 1000
    assert begins["kernel"][0].type == otf2.LocationType.ACCELERATOR_STREAM
    assert begins["kernel"][1]["threads"] == 64
    assert [(e.member.name, e.member.unit, e.value) for _, _, kind, e in events
            if kind == "Metric"] == [("load", "kg", 0.5), ("size", "kg", -3)]
    assert [(e.parameter.name, e.string, attributes(e).get("text")) for _, _, kind, e in events
            if kind == "ParameterString"] == [
        ("MARK", "mark \\xff", None), ("GPU_LAUNCH", "", None), ("REPORT", "", "a doubt"),
        ("REPORT", "", "a fault\nin two lines")]
    assert [e.time / MS for _, _, kind, e in events if kind == "MpiRecv"] == [3, 32]


@pytest.mark.parametrize("flags", [[], ["--polls", 10]])
def test_planted_times_survive_the_round_trip(veritrace, flags):
    veritrace("import", export(annotated(), *flags), "-o", "back.stf")
    columns = "class function calls total_s"
    before, after = (
        sorted(row for row in pick(veritrace.csv("functions", trace), columns)
               if row[1] != "User_Code") for trace in ("planted.stf", "back.stf"))
    assert after == before
    samples = [[line for line in tool("xstftool", trace).stdout.splitlines() if " SAMP " in line]
               for trace in ("planted.stf", "back.stf")]
    assert samples[0] == samples[1] and len(samples[0]) == 2
    before, after = (
        [row for row in pick(veritrace.csv("events", trace), "time kind function")
         if row[1] == "report"] for trace in ("planted.stf", "back.stf"))
    assert after == before != []


def test_a_job_survives_the_round_trip(mixed, veritrace):
    assert veritrace("import", export(mixed), "-o", "back.stf").stderr == ""
    veritrace("verify", "back.stf")
    for table, columns in [("messages", "sender receiver count bytes total_s"),
                           ("collectives", "operation communicator calls bytes total_s"),
                           ("rma", "origin target access count bytes"),
                           ("io", "file access count bytes"),
                           ("waits", "kind rank function location count seconds")]:
        before, after = (sorted(pick(veritrace.csv(table, trace), columns))
                         for trace in (mixed, "back.stf"))
        assert after == before != []
    assert calls(veritrace, "back.stf") == calls(veritrace, mixed)


def test_gpu_streams_keep_their_devices(veritrace):
    with otf2.writer.open("in") as archive:
        define = archive.definitions
        node = define.system_tree_node("node")
        process = define.location_group("Process", system_tree_parent=node)
        gpu = define.location_group(
            "Context", location_group_type=otf2.LocationGroupType.ACCELERATOR,
            system_tree_parent=node, creating_location_group=process)
        for name in ("HIP[1:0]", "CUDA[2:13]", "GPU 3 (big) stream 7 (edges)", "other"):
            writer = archive.event_writer_from_location(
                define.location(name, type=otf2.LocationType.ACCELERATOR_STREAM, group=gpu))
            writer.enter(1, define.region("kernel"))
            writer.leave(2, define.region("kernel"))
    veritrace("import", "in/traces.otf2", "-o", "t.stf")
    assert sorted(pick(veritrace.csv("gpu", "--view", "streams", "t.stf"), "device stream")) == [
        (0, 4), (1, 0), (2, 13), (3, 7)]


def test_a_rank_without_data_keeps_its_place():
    trace = Trace(3)
    trace[0].send(1, 2, to=1)
    trace[0].send(3, 4, to=2)
    trace[0].send(5, 6, to=7)
    path = trace.write(file_per_rank=True)
    os.remove(f"{path}.55667788.node.1")
    assert [e.receiver for _, _, kind, e in read(export(path)) if kind == "MpiSend"] == [1, 2]
    assert "1 operations are left out" in tool(
        "veritrace", "export", "--to=otf2", "-o", "out", path).stderr


def test_a_failed_export_leaves_the_earlier_one():
    export(annotated())
    Path("planted").write_text("the program")
    before = snapshot()
    for folder, options, cause in [("out", {"most_bytes": 2000}, "cannot write"),
                                   ("new", {"most_bytes": 2000}, "cannot write"),
                                   (".", {}, "choose another directory")]:
        assert cause in tool("veritrace", "export", "--to=otf2", "-o", folder, "planted.stf",
                             status=1, **options).stderr
    assert snapshot() == before


def test_a_broken_archive_gives_an_error_and_no_trace(veritrace):
    anchor = export(annotated())
    for path in (Path("out/planted/0.evt"), Path("out/planted.def"), anchor):
        whole = path.read_bytes()
        for damage in (lambda: path.write_bytes(whole[:20]), path.unlink):
            damage()
            assert str(anchor) in tool("veritrace", "import", anchor, "-o", "t", status=1).stderr
        path.write_bytes(whole)
    assert "is not the anchor" in tool("veritrace", "import", "planted.stf", "-o", "t",
                                       status=1).stderr
    assert sorted(os.listdir()) == ["out", "planted.stf"]


@pytest.mark.skipif(not shutil.which("eztrace"), reason="EZTrace is not installed")
def test_import_from_eztrace(mpi, veritrace):
    program = mpi.compile("programs/for_eztrace.c", flags=["-Wno-stringop-overflow"])
    mpi.run(["eztrace", "-t", mpi.name, program])
    anchor = Path("for_eztrace_trace/eztrace_log.otf2")
    assert "2 nonblocking" in veritrace("import", anchor, "-o", "t.stf").stderr
    veritrace("verify", "t.stf")
    assert sorted(pick(veritrace.csv("messages", "t.stf"), "sender receiver count bytes")) == [
        (0, 1, 11, 10 * 16 + 4), (1, 0, 2, 8 + 4)]
    assert sorted(pick(veritrace.csv("collectives", "t.stf"), "operation calls")) == [
        ("MPI_Allreduce", 2), ("MPI_Bcast", 2)]
    counts = calls(veritrace, "t.stf")
    assert (counts[0, "MPI_Send"], counts[1, "MPI_Recv"], counts[0, "Working"]) == (10, 10, 1)

    assert tool("otf2-to-stf", anchor, "--p2p").stdout == f"{anchor.with_suffix('.single.stf')}\n"
    assert calls(veritrace, anchor.with_suffix(".single.stf")) == {
        key: count for key, count in counts.items() if key[1].startswith("MPI_")}
    tool("otf2-to-stf", "--user-func", "--singlestf-no", anchor)
    assert calls(veritrace, anchor.with_suffix(".stf")) == counts
    assert len(list(anchor.parent.glob("eztrace_log.stf.*"))) == 1


@pytest.mark.skipif(not shutil.which("vite"), reason="ViTE is not installed")
def test_vite_draws_it():
    trace = Trace(2, bare=True)
    for at in (0, 10, 20):
        trace[0].send(at + 1, at + 2, to=1)
        trace[1].recv(at, at + 5, source=0)
    subprocess.run(["vite", "-f", export(trace.write()), "-e", "out.svg"], check=True, timeout=120,
                   env=os.environ | {"QT_QPA_PLATFORM": "offscreen", "HOME": os.getcwd()},
                   capture_output=True)
    picture = Path("out.svg").read_text()
    assert "MPI Rank 1" in picture


def test_many_open_ranges_take_no_buffer_each(veritrace):
    """A writer or reader for each of these would take 400 MB."""
    path, times = overlapping_ranges(1600)
    veritrace.limited("export", "--to=otf2", "-o", "out", path, megabytes=300)
    veritrace.limited("import", "out/planted.otf2", "-o", "back.stf", megabytes=300)
    assert pick(veritrace.csv("ranges", "back.stf"), "range count total_s") == pick(
        veritrace.csv("ranges", path), "range count total_s")
    assert sum(row["count"] for row in veritrace.csv("ranges", "back.stf")) == len(times)


def test_call_paths():
    trace = Trace(1)
    trace[0].collective("Barrier", 1, 2, line="main:3 > solve:7")
    assert [value for _, _, kind, event in read(export(trace.write())) if kind == "Enter"
            for attribute, value in event.attributes.items() if attribute.name == "path"] == [
        "main (app.c:3) > solve (app.c:7)"]


@pytest.mark.parametrize("flags", [["--polls=1000"], ["--polls=10"]])
def test_a_wait_in_a_polling_loop_survives_the_round_trip(veritrace, flags):
    trace = Trace(2)
    request = trace[0].irecv(0, 1)
    trace[0].polls(0, 100, count=100, busy=20)
    trace[0].polls(0, 100, count=100, busy=10, name="MPI_Iprobe")
    trace[0].wait(100, 101, request, name="MPI_Test")
    trace[1].send(100, 101, to=0)
    veritrace("import", export(trace.write(), *flags), "-o", "back.stf")
    assert pick(veritrace.csv("waits", "back.stf"), "kind function seconds") == [
        ("late_sender", "MPI_Test", 20), ("late_sender", "MPI_Iprobe", 10)]
