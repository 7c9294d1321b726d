"""How fast `veritrace view` opens a large trace and answers zooms and pans, beside `functions`.
The times are the server's, up to the last byte of each answer; no browser takes part."""

import http.client
import json
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import Bench, BenchError, Variant, execute
from suites.analysis import record_halo
from table import at_most, print_table

ROUNDS = 3
CALLS = 100_000_000
BINS = 1200  # what a window of 1400 pixels asks for
NARROWEST_NS = 2000
MAX_FIRST_PICTURE = 2  # times `functions`
MAX_MOVE_PERCENT = 1
MAX_MEGABYTES = 1000
MAX_REPORT_MEGABYTES = 10


class Client:
    def __init__(self, server: subprocess.Popen[str]) -> None:
        self.pid = server.pid
        line = server.stdout.readline() if server.stdout else ""
        found = re.search(r"http://127\.0\.0\.1:(\d+)(/\w+/)", line)
        if not found:
            raise BenchError(f"veritrace view did not start: {line}")
        self.connection = http.client.HTTPConnection("127.0.0.1", int(found[1]))
        self.prefix = found[2]

    def get(self, path: str) -> bytes:
        self.connection.request("GET", self.prefix + path)
        response = self.connection.getresponse()
        if response.status != 200:
            raise BenchError(f"{path}: {response.read().decode()}")
        return response.read()

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


@contextmanager
def viewing(veritrace: Path, trace: Path) -> Iterator[Client]:
    with subprocess.Popen([veritrace, "view", trace], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Client(server)
        finally:
            server.terminate()


def tour(duration: int) -> Iterator[tuple[int, int]]:
    """Zooms from the whole run down to single calls, and pans twice at each width."""
    width = duration
    while width >= NARROWEST_NS:
        for pan in range(3):
            start = (duration - width) // 2 + min(pan * width // 4, (duration - width) // 2)
            yield start, start + width
        width //= 2


@dataclass
class Visit:
    first_picture: float
    summary: float
    moves: list[float]
    peak_bytes: int


def visit(veritrace: Path, trace: Path, with_cache: bool) -> Visit:
    if not with_cache:
        Path(f"{trace}-view").unlink(missing_ok=True)
    began = time.monotonic()
    with viewing(veritrace, trace) as client:
        client.get("")
        meta = json.loads(client.get("meta"))
        client.get(f"scene?bands=j0&bins={BINS}")
        first_picture = time.monotonic() - began
        client.get("summary")
        summary = time.monotonic() - began

        bands = ",".join(f"t{thread}" for thread in range(len(meta["threads"])))
        moves = []
        for start, end in tour(meta["duration"]):
            began = time.monotonic()
            client.get(f"scene?start={start}&end={end}&bands={bands}&bins={BINS}")
            client.get(f"links?start={start}&end={end}")
            moves.append(time.monotonic() - began)
        return Visit(first_picture, summary, moves, client.peak_bytes())


def run(bench: Bench) -> None:
    veritrace = bench.prefix / "bin/veritrace"
    if "libmicrohttpd: yes" not in execute([veritrace, "version"], bench.scratch):
        print("\nSkipping viewer: this build lacks libmicrohttpd.")
        return
    calls = CALLS // (10 if bench.quick else 1)
    trace = record_halo(bench, calls)
    job = partial(bench.job, None, 1, Variant("plain"))

    def one_round() -> tuple[float, Visit, Visit]:
        return (job([veritrace, "functions", trace]).seconds, visit(veritrace, trace, False),
                visit(veritrace, trace, True))

    rounds = bench.interleave({"all": one_round}, ROUNDS)["all"]
    functions = min(seconds for seconds, _, _ in rounds)
    fresh, cached = [each[1] for each in rounds], [each[2] for each in rounds]
    moves = [min(times) for times in zip(*(each.moves for each in fresh + cached))]
    report = job([veritrace, "report", trace])

    def row(name: str, seconds: float, limit: float | None = None) -> list[str]:
        percent = 100 * seconds / functions
        return [name, f"{seconds:.4f}", at_most(percent, limit) if limit else f"{percent:.2f}",
                f"{limit or ''}"]

    print_table(f"Viewing {calls:,} calls", ["Step", "Seconds", "% of `functions`", "At most"], [
        row("`veritrace functions`", functions),
        row("First picture", min(each.first_picture for each in fresh), 100 * MAX_FIRST_PICTURE),
        row("Findings and arrows", min(each.summary for each in fresh)),
        row("All of it, on reopening", min(each.summary for each in cached)),
        row(f"Zoom or pan, median of {len(moves)}", statistics.median(moves), MAX_MOVE_PERCENT),
        row("Zoom or pan, slowest", max(moves), MAX_MOVE_PERCENT),
        row("`veritrace report`", report.seconds)])
    print_table("The viewer's sizes", ["What", "MB", "At most"], [
        ["Server, peak", at_most(max(each.peak_bytes for each in fresh + cached) / 1e6,
                                 MAX_MEGABYTES, digits=0), f"{MAX_MEGABYTES}"],
        ["Report", at_most(report.disk_bytes / 1e6, MAX_REPORT_MEGABYTES, digits=1),
         f"{MAX_REPORT_MEGABYTES}"],
        ["Cache", f"{Path(f'{trace}-view').stat().st_size / 1e6:.0f}", ""]])
