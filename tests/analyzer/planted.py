"""Writes traces with chosen times. It follows docs/format.md and shares no code with VeriTrace.

    trace = Trace(2)
    trace[0].send(at=30, until=31, to=1)
    trace[1].recv(at=10, until=32, source=0)
    path = trace.write()

Times are milliseconds. Unless `bare`, MPI_Init ends at 0, and MPI_Finalize starts after each rank's
last event. A call's line in app.c is 1 unless given; it may be a call path, "main:30 > solve:12".
"""

import re
import struct
import zlib
from contextlib import contextmanager
from pathlib import Path

RUN = 0x1122334455667788
MS = 1_000_000
START = 1000 * MS
ANY, NONE = -1, -2
WORLD = 1
RANGES, GPU = 1, 2  # roles of tracks
TIMED, TEXT, OPERATION = 1, 2, 4
NONBLOCKING, SYNCHRONOUS, BUFFERED, COLLECTIVE_IO = 1, 2, 4, 32
KINDS = dict(PROCESS=1, PROPERTY=2, CLOCK=3, STRING=5, FUNCTION=6, SITE=7, COMM=8, WINDOW=10,
             GROUP=16,
             FILE=11, THREAD=12, END=13, LOSS=14, STREAM_END=15, TRACK=26, ENTER=32, LEAVE=33,
             POLLS=34, OVERHEAD=35, PUSH=36, POP=37, SEND=40, POST=41, RECV=42, DONE=43, PROBE=44,
             COLLECTIVE=45, RMA=47, RMA_SYNC=48, IO=49, IO_SHORT=50, GPU_LAUNCH=69, GPU_WORK=70,
             COUNTER=22, LABEL=27, MARK=38, ATTRIBUTE=39, COUNT=52, SKIPPED=53, PAUSE=55, REPORT=64,
             SAMPLE_PATH=72, USAGE=105, THREAD_USAGE=106, GPU_PENDING=104, STATUS=110,
             LOGGED=61, FINGERPRINT=73, UNKNOWN=250)
PATTERNS = dict(Barrier=0, Bcast=1, Gather=2, Scatter=4, Alltoall=8, Reduce=11, Allreduce=12,
                Scan=15, Comm_dup=22)
SYNCS = dict(fence=0, post=1, start=2, complete=3, wait=4, lock=5, lock_shared=6, unlock=7, free=10)


def unsigned(number):
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes(out + bytes([number]))


def signed(number):
    return unsigned((number << 1) ^ (number >> 63))


def ns(milliseconds):
    return round(milliseconds * MS)


def sealed(header):
    return header + struct.pack("<I", zlib.crc32(header))


def index_frame(ranks, version=1):
    return sealed(struct.pack("<8sHBxIQ4x", b"VTSTF\r\n\x1a", version, 0, ranks, RUN))


class Stream:
    def __init__(self, rank, number):
        self.rank, self.number = rank, number
        self.chunks = []
        self.time = self.operations = 0
        self.begin_block()

    def begin_block(self):
        self.shapes, self.values, self.codes = bytearray(), bytearray(), {}
        self.start, self.operations_before = self.time, self.operations

    def put(self, kind, *keys, at=None, values=(), text=None):
        """Returns the number of the stream's latest operation."""
        operation = kind in ("SEND", "POST", "COLLECTIVE", "RMA", "IO")
        shape = self.codes.get((kind, keys, text))
        if shape is None:
            self.codes[kind, keys, text] = unsigned(len(self.codes) + 2)
            traits = TIMED * (at is not None) + TEXT * (text is not None) + OPERATION * operation
            shape = bytes([1, KINDS[kind], traits, len(keys), len(values)])
            shape += b"".join(map(signed, keys))
            if text is not None:
                raw = text if isinstance(text, bytes) else text.encode()
                shape += unsigned(len(raw)) + raw
        self.shapes += shape
        if at is not None:
            assert START + ns(at) >= self.time, "time runs backwards"
            self.values += unsigned(START + ns(at) - self.time)
            self.time = START + ns(at)
        for value in values:
            self.values += signed(value)
        self.operations += operation
        return self.operations

    def flush(self):
        payload = bytes(self.shapes + self.values)
        sizes = [len(self.shapes), len(self.values)] * 2
        header = struct.pack("<4sHBxQIII4xQQQ5I", b"VTck", 1, 0, RUN, self.rank, self.number,
                             len(self.chunks), self.start, self.operations_before, self.time,
                             *sizes, zlib.crc32(payload))
        self.chunks.append(sealed(header) + payload)
        self.begin_block()


class Thread(Stream):
    def __init__(self, process, number):
        super().__init__(process.rank, number)
        self.process = process

    def enter(self, name, at, line=1, group=None):
        self.put("ENTER", self.process.function(name, group), self.process.site(line), at=at)

    @contextmanager
    def inside(self, name, at, until, line=1, group=None):
        """A call or region around the records of the `with` block. None never ends."""
        self.enter(name, at, line, group)
        yield
        if until is not None:
            self.put("LEAVE", at=until)

    def call(self, name, at, until, line=1, group=None):
        with self.inside(name, at, until, line, group):
            pass

    def push(self, name, at, lane=0):
        self.put("PUSH", self.process.function(name, "NVTX"), 0, lane, 0, at=at)

    def pop(self, at, lane=0):
        self.put("POP", lane, at=at)

    def polls(self, at, until, count, busy, line=1, name="MPI_Test"):
        self.put("POLLS", self.process.function(name), self.process.site(line), at=at,
                 values=(count, ns(busy), ns(until - at)))

    def overhead(self, at, until):
        self.put("OVERHEAD", 0, at=at, values=[ns(until - at)])

    def send(self, at, until, to, size=8, tag=0, line=1, name="MPI_Send", flags=0, comm=WORLD):
        with self.inside(name, at, until, line):
            return self.put("SEND", comm, to, tag, size, flags)

    def isend(self, at, to, **options):
        return self.send(at, at, to, name="MPI_Isend", flags=NONBLOCKING, **options), None

    def recv(self, at, until, source, size=8, tag=0, line=1, comm=WORLD):
        with self.inside("MPI_Recv", at, until, line):
            self.put("POST", comm, source, tag, 0)
            if until is not None:
                self.put("RECV", 0, 1, comm, source, tag, size)

    def irecv(self, at, source, size=8, tag=0, line=1, wildcard=False):
        with self.inside("MPI_Irecv", at, at, line):
            envelope = (ANY, ANY) if wildcard else (source, tag)
            return self.put("POST", WORLD, *envelope, NONBLOCKING), (WORLD, source, tag, size)

    def mprobe(self, at, until, source, size=8, tag=0, line=1, wildcard=False):
        """Returns a request for wait(name="MPI_Mrecv")."""
        with self.inside("MPI_Mprobe", at, until, line):
            envelope = (ANY, ANY) if wildcard else (source, tag)
            return self.put("POST", WORLD, *envelope, NONBLOCKING), (WORLD, source, tag, size)

    def wait(self, at, until, *requests, line=1, name="MPI_Wait", outcome=0):
        with self.inside(name, at, until, line):
            for number, message in requests:
                if message is None or outcome != 0:
                    self.put("DONE", 0, self.operations + 1 - number, outcome)
                else:
                    self.put("RECV", 0, self.operations + 1 - number, *message)

    def collective(self, pattern, at, until, root=NONE, sent=0, received=0, line=1, flags=0):
        name = "MPI_I" + pattern.lower() if flags else "MPI_" + pattern
        with self.inside(name, at, until, line):
            return self.put("COLLECTIVE", WORLD, PATTERNS[pattern], self.process.function(name),
                            root, sent, received, flags, 0), None

    def write_all(self, at, until, line=1):
        with self.inside("MPI_File_write_all", at, until, line):
            self.put("IO", 1, 1, 100, COLLECTIVE_IO, values=[-1])

    def sync(self, sync, at, until, target=ANY, line=1):
        with self.inside("MPI_Win_" + sync.removesuffix("_shared"), at, until, line):
            self.put("RMA_SYNC", 1, SYNCS[sync], target)


class Process(Thread):
    """A rank, which is also its own first thread."""

    def __init__(self, rank, ranks, host, skew, bare):
        self.rank = rank
        super().__init__(self, 1)
        self.threads, self.ids, self.bare = [self], {}, bare
        self.ending, self.end = (0, 0), 0
        self.definitions = define = Stream(rank, 0)
        define.put("PROCESS", 100 + rank, ranks, zlib.crc32(host.encode()), text=host)
        define.put("PROPERTY", text="program=app")
        define.put("PROPERTY", text="mpi=planted")
        for ticks in (0, START // 2):
            define.put("CLOCK", ticks, ticks, ticks + ns(skew))
        define.put("COMM", WORLD, 7, rank, ranks, 0, 0, text="COMM_WORLD")
        define.put("WINDOW", 1, 8, WORLD)
        define.put("FILE", 1, 9, WORLD, text="out.dat")
        if not bare:
            self.call("MPI_Init", 0, 0, line=100)

    def id_of(self, kind, text, *keys):
        if (kind, text, keys) not in self.ids:
            self.ids[kind, text, keys] = number = len(self.ids) + 1
            self.definitions.put(kind, number, *keys, text=text)
        return self.ids[kind, text, keys]

    def function(self, name, group=None):
        group = group or ("MPI" if name[:4] == "MPI_" else "Application")
        return self.id_of("FUNCTION", name, self.id_of("STRING", group), 0, 0)

    def site(self, line):
        if isinstance(line, str):
            return self.path(line)
        return self.id_of("SITE", None, 0, 0, self.id_of("STRING", "app.c"), line, 0, 0)

    def path(self, text):
        """Levels are "routine:line" in app.c, or "routine@module+offset" without a line."""
        site = 0
        for level in text.split(" > "):
            if "@" in level:
                routine, module, offset = re.split("[@+]", level)
                place = 0, 0, self.id_of("STRING", module), int(offset)
            else:
                routine, line = level.rsplit(":", 1)
                place = self.id_of("STRING", "app.c"), int(line), self.id_of("STRING", "app"), 0
            site = self.id_of("SITE", None, site, self.id_of("STRING", routine), *place)
        return site

    def thread(self, role=0):
        self.threads.append(Thread(self, len(self.threads) + 1))
        if role:
            self.definitions.put("TRACK", len(self.threads), role, 0, 0)
        return self.threads[-1]

    def worker(self):
        self.definitions.put("THREAD", len(self.threads) + 1, 0, text="OpenMP worker")
        return self.thread()

    def finalize(self, at):
        self.call("MPI_Finalize", at, at, line=200)
        self.bare = True

    def die(self, signal, at=None):
        self.ending, self.bare = (3, signal), True
        self.end = 0 if at is None else START + ns(at)

    def go_on(self):
        """The rank has not ended."""
        self.ending, self.bare = None, True

    def finish(self):
        if not self.bare:
            self.finalize((self.time - START) / MS)
        end = max(self.end, *(thread.time for thread in self.threads))
        if self.ending is not None:
            self.definitions.put("END", *self.ending, end)
        for stream in [*self.threads, self.definitions]:
            self.definitions.put("STREAM_END", stream.number, len(stream.chunks) + 1)
            stream.flush()
        return [chunk for stream in [self.definitions, *self.threads] for chunk in stream.chunks]


class Trace(list):
    def __init__(self, ranks, hosts=None, skews=None, bare=False):
        """`skews` are the milliseconds by which each rank's clock is ahead."""
        hosts, skews = hosts or ["node"] * ranks, skews or [0] * ranks
        super().__init__(Process(rank, ranks, hosts[rank], skews[rank], bare)
                         for rank in range(ranks))

    def write(self, name="planted.stf", file_per_rank=False):
        path = Path(name).resolve()
        parts = [b"".join(process.finish()) for process in self]
        path.write_bytes(index_frame(len(self)) + b"".join([] if file_per_rank else parts))
        for rank, part in enumerate(parts if file_per_rank else []):
            Path(f"{path}.{RUN & 0xffffffff:08x}.node.{rank}").write_bytes(part)
        return path


def pick(rows, columns):
    """The rows as tuples of the named columns, with seconds turned into milliseconds."""
    def cell(row, column):
        is_time = column.endswith("_s") or column.startswith("seconds") or \
            column in ("time", "duration")
        return round(row[column] * 1000, 6) if is_time else row[column]
    return [tuple(cell(row, column) for column in columns.split()) for row in rows]
