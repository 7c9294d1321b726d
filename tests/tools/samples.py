"""Traces to convert, and ways to compare them."""

import resource
import struct
import subprocess
from pathlib import Path

from analyzer.planted import GPU, Trace
from harness import PREFIX, ROOT
from harness.paths import environment

MIXED = ROOT / "tests/tools/programs/mixed.c"
# Those of programs/mixed.c: (sender, receiver, tag, bytes), each as often as it is sent.
MESSAGES = sorted([(rank, (rank + 1) % 3, tag, size) for rank in range(3)
                   for tag, size in [(1, 8)] * 5 + [(2, 4)]]
                  + [(0, 2, 7, 12), (2, 1, 3, 20), (0, 2, 4, 24)])
SEND_LINE = MIXED.read_text().partition("THE SEND")[0].count("\n") + 1
RANGES = 1  # the role of a track


def run_mixed(mpi, folder=None, mode=None, **options):
    program = mpi.compile(MIXED, flags=["-pthread", "-Wno-stringop-overflow"])
    return mpi.run(program, ranks=3, args=[mode] if mode else [],
                   preload="VT", cwd=folder, check=mode != "die",
                   env={f"VT_{name}": value for name, value in options.items()})


def tool(name, *args, status=0, env=None, most_bytes=None):
    """Runs an installed program. With `most_bytes`, writes fail as on a disk that is full."""
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    result = subprocess.run([PREFIX / "bin" / name, *map(str, args)], env=environment(env),
                            capture_output=True, text=True, errors="replace", timeout=120,
                            preexec_fn=limit if most_bytes else None)
    assert result.returncode == status, result.stderr
    return result


def snapshot(folder="."):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes()
            for path in Path(folder).rglob("*")}


def calls(veritrace, trace):
    return {(row["rank"], row["function"]): row["calls"]
            for row in veritrace.csv("functions", trace, "--by-rank")
            if row["function"] != "User_Code"}


def bits(number):
    return struct.unpack("q", struct.pack("d", number))[0]


def annotated(name="planted.stf"):
    """Ranges that nest and cross, marks, counters, a report and GPU work, on rank 0 of 2."""
    trace = Trace(2, bare=True)
    main = trace[0]
    load, size = 901, 902
    for number, label, is_double in [(load, "load", 1), (size, "size", 0)]:
        main.definitions.put("COUNTER", number, main.id_of("STRING", "App"),
                             main.id_of("STRING", "kg"), is_double, 0, 1, 0, 0, text=label)
    main.push("nested", 0, lane=1)
    main.put("ATTRIBUTE", main.id_of("LABEL", "step"), 0, values=[-7])
    main.put("ATTRIBUTE", main.id_of("LABEL", "phase"), 4, values=[main.id_of("LABEL", "warm")])
    main.send(1, 2, to=1, line=11)
    main.pop(3, lane=1)
    main.push("crossing", 4, lane=2)
    main.enter("solve", 5)
    main.pop(6, lane=2)
    main.put("COUNT", load, at=6, values=[bits(0.5)])
    main.put("COUNT", size, at=7, values=[-3])
    main.put("MARK", main.function(b"mark \xff", "NVTX"), 0, 0, at=7)
    main.put("GPU_LAUNCH", at=8, values=[5])
    main.put("LEAVE", at=9)
    for severity, text in enumerate(["a doubt", "a fault\nin two lines"]):
        main.put("REPORT", main.id_of("STRING", "LOCAL:TEST"), severity,
                 main.id_of("STRING", text), at=10)
    main.polls(10, 20, count=1000, busy=4)
    main.put("UNKNOWN", 1, at=20)
    main.send(30, 31, to=1, line=12)
    gpu, ranges = main.thread(GPU), main.thread(RANGES)
    with gpu.inside("kernel", 9, 12, group="GPU_Kernel"):
        gpu.put("GPU_WORK", 0, 0, 4, 64, values=[5])
    ranges.push("first", 1, lane=1)
    ranges.push("second", 2, lane=2)
    ranges.pop(3, lane=1)
    ranges.pop(4, lane=2)
    trace[1].recv(0, 3, source=0)
    trace[1].recv(4, 32, source=0)
    return trace.write(name)
