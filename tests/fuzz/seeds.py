"""Usage: seeds.py FROM TO. Fills TO/<target> with first inputs for the fuzzers: the traces and the
files to import that a test run left in FROM, and a few texts."""

import random
import re
import struct
import sys
import tempfile
from pathlib import Path

from analyzer import planted
from tools import rocprof

ROOT = Path(__file__).resolve().parents[2]
LARGEST = 16_000  # bytes, packed or unpacked
QUESTION = 3  # as in targets/status.c
TEXTS = {
    "config": ['STATE "MPI:*" OFF\nACTIVITY a 2:3\nSYMBOL [a-c]** FOLD CALLER f\nGROUP g 0:N-1:2\n',
               "PROCESS 0:N:2 OFF\nCLUSTER 1 DISCARD\nTIME-WINDOWS 1s:2m,5l:\nMEM-INFO 1.5MB\n",
               "VT_VERBOSE=2\n--pctrace\n3\n--itc-args-end\n"],
    "filter": ["funcfilter(fg(MPI) && !tg(0:3)) # p2pfilter(tag(1:9) || (volume(8:) && comm(1)))",
               'collfilter(type("MPI_Bcast") && root(0)) # funcfilter(start(1:5:2) || ALL)',
               "p2pfilter(sender(All_Processes) && send_fg(a) || sr(0:1;2) || NONE)"],
    "suppress": ["LOCAL:MEMORY:OVERLAP function:grid::*  # why\nGLOBAL:** file:src/[a-z]*.cpp\n",
                 "LOCAL:** at:grid.cpp:12 at:app+0x11d3\n"],
    "scope_path": ["job/GPU[CUDAID:0]/a\\/b[key]", "CPU[NUMA_OS:0:1]/GPU[UUID:ab-1]/CPU[1:2]"],
}


def unpacked_size(trace):
    return sum(sum(struct.unpack("<II", sizes))
               for sizes in re.findall(rb"VTck.{52}(.{8})", trace, re.S))


def has_fingerprints(trace):
    options = trace.with_suffix(".prot")
    return options.is_file() and re.search(rb"^FINGERPRINTS on", options.read_bytes(), re.M)


def asked_job(activity):
    """Rank 0 does that, or takes part in a deadlock, and the others wait for it."""
    trace = planted.Trace(3)
    for rank, process in enumerate(trace):
        process.collective("Allreduce", 1, 2)
        if rank == 2:
            process.wait(4, None, process.collective("Barrier", 3, 3, flags=planted.NONBLOCKING))
        elif rank == 1 or activity == 5:
            process.recv(3, None, source=1 - rank)
        define = process.definitions.put
        define("PROPERTY", text="threads-in-mpi=yes")
        define("GPU_PENDING", 0, 7, process.function("stuck", "GPU_Kernel"), rank)
        for tid, doing in (100 + rank, 5 if rank else activity), (200 + rank, 1), (0, 0):
            define("STATUS", QUESTION, rank, tid, doing, process.site("main:3 > solve:9"),
                   planted.START + planted.ns(9000), text="out.dat")
        process.go_on()
    with tempfile.NamedTemporaryFile() as file:
        return trace.write(file.name).read_bytes()


def database():
    with tempfile.NamedTemporaryFile() as file:
        return Path(rocprof.write_database(file.name, version="3.1.0")).read_bytes()


def inputs(source):
    yield "rocpd", database()
    yield from (("status", asked_job(activity)) for activity in range(8))
    for target, texts in TEXTS.items():
        yield from ((target, text.encode()) for text in texts)
    for size in range(20, 2000, 10):  # any bytes are a script
        yield "otf2", random.Random(size).randbytes(size)
    for name in re.findall(r"^\| `([A-Z-]+)`", (ROOT / "docs/options.md").read_text(), re.M):
        yield "config", f"{name} 1\n".encode()
    for file in sorted(filter(Path.is_file, source.rglob("*"))):
        if file.suffix == ".stf":
            parts = [file, *filter(Path.is_file, sorted(file.parent.glob(file.name + ".*")))]
            if sum(part.stat().st_size for part in parts) <= LARGEST:
                trace = b"".join(part.read_bytes() for part in parts)
                if unpacked_size(trace) <= LARGEST:
                    yield from (("stf", trace), ("replay", trace))
                    if has_fingerprints(file):
                        yield "diverge", trace + trace
        elif file.suffix in (".csv", ".json", ".db", ".gz") and file.stat().st_size <= LARGEST:
            yield "rocpd" if ".db" in file.suffixes else "import", file.read_bytes()


if __name__ == "__main__":
    for number, (target, content) in enumerate(inputs(Path(sys.argv[1]))):
        Path(sys.argv[2], target).mkdir(parents=True, exist_ok=True)
        Path(sys.argv[2], target, f"seed-{number}").write_bytes(content)
