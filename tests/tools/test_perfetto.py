"""Perfetto exports, decoded by Google's protobuf library."""

from collections import Counter
from pathlib import Path

import pytest

from analyzer.planted import MS, Trace
from tools.samples import MESSAGES, SEND_LINE, annotated, calls, snapshot, tool

descriptor_pb2 = pytest.importorskip("google.protobuf.descriptor_pb2")
message_factory = pytest.importorskip("google.protobuf.message_factory")
descriptor_pool = pytest.importorskip("google.protobuf.descriptor_pool")

# The fields that we write, with Perfetto's names, types and numbers. A star means repeated.
SCHEMA = dict(
    Trace="*packet:TracePacket:1",
    TracePacket="timestamp:uint64:8 trusted_packet_sequence_id:uint32:10 track_event:TrackEvent:11 "
                "interned_data:InternedData:12 sequence_flags:uint32:13 "
                "track_descriptor:TrackDescriptor:60",
    TrackDescriptor="uuid:uint64:1 name:string:2 process:ProcessDescriptor:3 parent_uuid:uint64:5 "
                    "thread:ThreadDescriptor:4 counter:CounterDescriptor:8",
    ProcessDescriptor="pid:int32:1 process_name:string:6 *process_labels:string:8",
    ThreadDescriptor="pid:int32:1 tid:int64:2 thread_name:string:5",
    CounterDescriptor="unit_name:string:6",
    TrackEvent="*debug_annotations:DebugAnnotation:4 type:int32:9 track_uuid:uint64:11 "
               "*categories:string:22 name:string:23 counter_value:int64:30 "
               "source_location_iid:uint64:34 double_counter_value:double:44 "
               "*flow_ids:fixed64:47 *terminating_flow_ids:fixed64:48",
    DebugAnnotation="uint_value:uint64:3 int_value:int64:4 double_value:double:5 "
                    "string_value:string:6 pointer_value:uint64:7 name:string:10 "
                    "string_value_iid:uint64:17",
    InternedData="*source_locations:SourceLocation:4 "
                 "*debug_annotation_string_values:InternedString:29",
    InternedString="iid:uint64:1 str:bytes:2",
    SourceLocation="iid:uint64:1 file_name:string:2 function_name:string:3 line_number:uint32:4")
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4


def trace_message():
    field_type = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="trace.proto")
    for name, fields in SCHEMA.items():
        message = schema.message_type.add(name=name)
        for field, kind, number in (each.split(":") for each in fields.split()):
            typed = {"type_name": kind} if kind in SCHEMA else {"type": "TYPE_" + kind.upper()}
            message.field.add(name=field.lstrip("*"), number=int(number), **typed,
                              label=field_type.LABEL_REPEATED if field[0] == "*"
                              else field_type.LABEL_OPTIONAL)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    build = getattr(message_factory, "GetMessageClass", None)
    return (build or message_factory.MessageFactory(pool).GetPrototype)(
        pool.FindMessageTypeByName("Trace"))()


def details(event):
    return {note.name: next(value for field, value in note.ListFields() if field.name != "name")
            for note in event.debug_annotations}


class Export:
    """Checks that tracks are declared, times are in order and slices nest."""

    def __init__(self, trace, *flags):
        tool("veritrace", "export", "--to", "perfetto", "-o", "out.pftrace", trace, *flags)
        message = trace_message()
        size = message.ParseFromString(Path("out.pftrace").read_bytes())
        message.DiscardUnknownFields()
        assert message.ByteSize() == size
        self.sources = {each.iid: each for each in message.packet[0].interned_data.source_locations}
        self.strings = {each.iid: each.str.decode() for each in
                        message.packet[0].interned_data.debug_annotation_string_values}
        self.slices, self.instants, self.samples = [], [], []
        tracks, stacks, clocks = {}, {}, {}
        for packet in message.packet[1:]:
            assert packet.trusted_packet_sequence_id == 1
            if packet.HasField("track_descriptor"):
                track = packet.track_descriptor
                pid = track.process.pid or track.thread.pid or tracks[track.parent_uuid][0] + 1
                tracks[track.uuid] = (pid - 1, track.name or track.thread.thread_name)
                continue
            event, time = packet.track_event, packet.timestamp / MS
            rank, row = tracks[event.track_uuid]
            assert time >= clocks.get(event.track_uuid, 0)
            clocks[event.track_uuid] = time
            stack = stacks.setdefault(event.track_uuid, [])
            if event.type == BEGIN:
                stack.append((time, event))
            elif event.type == END:
                start, begin = stack.pop()
                self.slices.append((rank, row, begin.name, start, time, begin))
            elif event.type == INSTANT:
                self.instants.append((rank, event.name, time, event))
            else:
                assert event.type == COUNTER
                self.samples.append((row, time, event.counter_value + event.double_counter_value))
        assert not any(stacks.values())

    def flows(self):
        """(sender, receiver, start, end, details) of each message. None may dangle."""
        starts = {flow: (rank, time) for rank, name, time, event in self.instants
                  for flow in event.flow_ids if name == "send"}
        flows = [(*starts.pop(flow), rank, time, details(event))
                 for rank, _, time, event in self.instants for flow in event.terminating_flow_ids]
        assert starts == {}
        return [(sender, receiver, start, end, notes)
                for sender, start, receiver, end, notes in flows]


def test_a_job(mixed, veritrace):
    export = Export(mixed)
    assert Counter((rank, name) for rank, _, name, *_ in export.slices) == calls(veritrace, mixed)
    assert sorted((a, b, notes["tag"], notes["bytes"])
                  for a, b, start, end, notes in export.flows() if start <= end) == MESSAGES
    first = {name: begin for rank, _, name, _, _, begin in reversed(export.slices) if rank == 0}
    assert export.sources[first["MPI_Send"].source_location_iid].line_number == SEND_LINE
    assert first["MPI_Send"].categories == ["MPI"]
    assert details(first["MPI_Bcast"]).items() >= {
        "comm": 'back "wards"\n', "root": 2, "received": 16}.items()
    assert details(first["MPI_Get"]).items() >= {"access": "get", "target": 1}.items()


def test_a_job_that_died(died, veritrace):
    export = Export(died)
    assert Counter((rank, name) for rank, _, name, *_ in export.slices) == calls(veritrace, died)


def test_ranges_counters_and_gpu_work():
    export = Export(annotated())
    assert sorted(each[1:5] for each in export.slices if each[0] == 0) == [
        ("Thread 0", "MPI_Send", 1, 2), ("Thread 0", "MPI_Send", 30, 31),
        ("Thread 0", "MPI_Test", 10, 14), ("Thread 0", "nested", 0, 3), ("Thread 0", "solve", 5, 9),
        ("Thread 0, ranges 1", "crossing", 4, 6), ("Thread 1", "kernel", 9, 12),
        ("Thread 2", "first", 1, 3), ("Thread 2 2", "second", 2, 4)]
    begins = {name: begin for _, _, name, _, _, begin in export.slices}
    instants = {name: event for _, name, _, event in export.instants}
    assert details(begins["nested"]) == {"step": -7, "phase": "warm"}
    assert details(begins["MPI_Test"]) == {"calls": 1000, "loop_ns": 10 * MS}
    assert len(begins["kernel"].flow_ids) == 1
    assert begins["kernel"].flow_ids == instants["GPU_LAUNCH"].flow_ids
    assert details(instants["REPORT"]) == {
        "check": "LOCAL:TEST", "severity": "error", "text": "a fault\nin two lines"}
    assert "mark \\xff" in instants
    assert export.samples == [("load", 6, 0.5), ("size", 7, -3)]


def test_a_window_cuts_slices_and_keeps_only_whole_flows():
    trace = Trace(3, bare=True)
    with trace[0].inside("outer", 0, 100):
        trace[0].send(5, 10, to=1)
        trace[0].send(20, 21, to=1)
        trace[0].send(25, 26, to=2)
        trace[0].send(38, 45, to=1)
        trace[0].call("late", 50, 60)
    for at, until in [(0, 15), (16, 22), (30, 46)]:
        trace[1].recv(at, until, source=0)
    trace[2].recv(0, 27, source=0)
    export = Export(trace.write(), "--start", "10ms", "--end", "40ms", "--ranks", "0-1")
    assert sorted((rank, *rest) for rank, _, *rest, _ in export.slices) == [
        (0, "MPI_Send", 20, 21), (0, "MPI_Send", 25, 26), (0, "MPI_Send", 38, 40),
        (0, "outer", 10, 40), (1, "MPI_Recv", 10, 15), (1, "MPI_Recv", 16, 22),
        (1, "MPI_Recv", 30, 40)]
    assert [flow[:4] for flow in export.flows()] == [(0, 1, 20, 22)]


def test_failures_change_nothing():
    trace = annotated()
    Path("older").write_text("older")
    before = snapshot()
    for output, options, cause in [(trace, {}, "choose another name"),
                                   ("older", {"most_bytes": 100}, "File too large")]:
        assert cause in tool("veritrace", "export", "--to=perfetto", "-o", output, trace,
                             status=1, **options).stderr
    assert snapshot() == before


def test_call_paths():
    trace = Trace(1)
    trace[0].collective("Barrier", 1, 2, line="main:3 > solve:7")
    export = Export(trace.write())
    [barrier] = [begin for _, _, name, _, _, begin in export.slices if name == "MPI_Barrier"]
    assert export.strings[details(barrier)["path"]] == "main (app.c:3) > solve (app.c:7)"
