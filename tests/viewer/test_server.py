"""What `veritrace view` serves and refuses, its cache, and the size of reports."""

import base64
import json
import os
import random
import re
import subprocess
import time
import urllib.error
import zlib
from collections import Counter
from pathlib import Path
from signal import SIGTERM

import pytest

from analyzer.planted import MS, Trace
from viewer import traces
from viewer.browser import serving


def rows(table, width):
    return [table[at:at + width] for at in range(0, len(table), width)]


@pytest.fixture(scope="module")
def trace():
    return traces.long_run(6000)


@pytest.fixture(scope="module")
def server(trace):
    with serving(trace) as server:
        yield server


def listening(pid):
    """The addresses of a process. Others may have its port on another address, and the kernel may
    repeat a line if sockets come and go while the table is read."""
    own = {os.path.basename(os.path.realpath(link)) for link in Path(f"/proc/{pid}/fd").iterdir()}
    sockets = [line.split() for table in Path("/proc/net").glob("tcp*")
               for line in table.read_text().splitlines()[1:]]
    return {fields[1] for fields in sockets if fields[3] == "0A" and f"socket:[{fields[9]}]" in own}


def test_it_listens_on_loopback_and_prints_the_tunnel(server):
    assert listening(server.process.pid) == {f"0100007F:{server.port:04X}"}
    assert f"ssh -N -L {server.port}:127.0.0.1:{server.port} " in server.greeting


@pytest.mark.parametrize("path, status, reason", [
    ("/", 403, "whole address"), ("/meta", 403, "whole address"),
    (f"/{'0' * 32}/meta", 403, "whole address"),
    ("long.stf", 404, "no such page"), ("..%2flong.stf", 404, "no such page"),
    ("source?site=99", 400, "site must be"), ("source?site=app.c", 400, "site must be"),
    ("scene?bands=t2", 400, "bands must"), ("scene?start=5&end=5", 400, "later than"),
    ("scene?bins=-1", 400, "bins must"), ("profile?ranks=x", 400, "ranks takes"),
    ("meta?trace=1", 400, "trace must"), ("compare", 400, "no second"), ("event", 400, "thread"),
])
def test_refusals(server, path, status, reason):
    with pytest.raises(urllib.error.HTTPError) as refusal:
        server.get(path)
    assert refusal.value.code == status
    assert reason in refusal.value.read().decode()


def test_errors_at_the_start(server, trace, veritrace):
    for arguments, message in [(["view", trace, "--port", server.port], "choose another"),
                               (["view", "none.stf"], "cannot open none.stf"),
                               (["report", trace, "-o", trace], "belongs to the trace"),
                               (["report", trace, "--start", "99"], "after the trace's end"),
                               (["report", trace, "-o", "none/r.html"], "cannot write none/")]:
        result = veritrace(*arguments, check=False)
        assert result.returncode != 0 and message in result.stderr


@pytest.mark.parametrize("start, end", [(0, 1), (499, 501), (1700, 3600), (5000, 7000)])
def test_starting_in_the_middle_changes_no_figure(server, trace, veritrace, start, end):
    interval = dict(start=start * MS + 300_000, end=end * MS)
    flags = [f"--{name}={time}ns" for name, time in interval.items()]
    names = [name for name, *_ in server.ask("meta")["functions"]]
    expected = veritrace.csv("functions", trace, *flags)
    assert [(names[fn], calls, self, total) for *_, fn, calls, self, total in
            rows(server.ask("profile", **interval)["flat"], 7)] == [
        (row["function"], row["calls"], round(row["self_s"] * 1e9), round(row["total_s"] * 1e9))
        for row in expected]
    assert [cell[2:4] for cell in rows(server.ask("traffic", **interval)["messages"]["cells"], 5)
            ] == [[row["count"], row["bytes"]] for row in veritrace.csv("messages", trace, *flags)]


@pytest.mark.parametrize("start, end, bins", [(0, 3 << 31, 16), (1 << 31, 5 << 29, 512)],
                         ids=["pyramid", "events"])
def test_bins_add_up_to_the_profile(server, trace, veritrace, start, end, bins):
    scene = server.ask("scene", start=start, end=end, bins=bins, bands="j0")
    names = [name for name, *_ in server.ask("meta")["functions"]]
    functions = {state: names[fn] for state, _, fn, _ in rows(scene["states"], 4)}
    seconds, table = Counter(), iter(scene["bands"][0]["bins"])
    for count in table:
        for _ in range(count):
            state, share = next(table), next(table)
            seconds[functions[state]] += share / 10000 * scene["step"] / 1e9
    for row in veritrace.csv("functions", trace, f"--start={start}ns", f"--end={end}ns"):
        assert seconds[row["function"]] == pytest.approx(row["self_s"], abs=(end - start) / 1e13)


def test_a_call_knows_its_end_beyond_the_view(server):
    main = [name for name, *_ in server.ask("meta")["functions"]].index("main")
    assert server.ask("event", thread=1, function=main, start=0)["end"] == 6001 * MS


def test_the_critical_path_is_that_of_the_command_line(veritrace):
    trace = traces.solver()
    expected, drawn = Counter(), Counter()
    for row in veritrace.csv("waits", trace, "--view", "critical-path"):
        expected[row["rank"]] += round(row["seconds"] * 1e9)
    with serving(trace) as server:
        for step in rows(server.ask("links")["path"]["rows"], 16):
            drawn[step[5]] += step[1]
    assert drawn == expected


@pytest.fixture(scope="module")
def large():
    """800,000 calls at random times, and as many records that only add weight."""
    trace = Trace(2)
    generator = random.Random(2)
    for rank in trace:
        for _ in range(80):
            rank.send((rank.time - 1000 * MS) / MS, (rank.time - 999 * MS) / MS, to=1 - rank.rank)
            rank.put("ENTER", rank.function("work"), 0, at=(rank.time - 1000 * MS) / MS)
            rank.put("LEAVE", at=(rank.time - 1000 * MS) / MS)
            rank.put("DONE", 0, 0, 0)
            enter, done, leave = (rank.codes[kind, keys, None] for kind, keys in [
                ("ENTER", (rank.function("work"), 0)), ("DONE", (0, 0, 0)), ("LEAVE", ())])
            rank.shapes += (enter + done + leave) * 5000
            gaps = [generator.randrange(1 << 14, 1 << 21) for _ in range(10000)]
            rank.values += b"".join(bytes([gap & 127 | 128, gap >> 7 & 127 | 128, gap >> 14])
                                    for gap in gaps)
            rank.time += sum(gaps)
            rank.flush()
    return trace.write("large.stf")


def answers(trace, *flags):
    with serving(trace, *flags) as server:
        return [server.ask("summary"), server.ask("links"), server.ask("meta"),
                server.ask("scene", bands="t0,j0"),
                server.ask("scene", bands="t1", start=90_000 * MS, end=90_050 * MS)]


def test_the_cache_is_used_unless_it_is_damaged(large):
    cache = Path(f"{large}-view")
    expected = answers(large, "--no-cache")
    assert not cache.exists()
    assert answers(large)[:3] == expected[:3]
    written = cache.stat().st_ino
    again = answers(large)
    assert cache.stat().st_ino == written
    assert again[:3] == expected[:3]
    assert again[4]["bands"][0]["spans"][::9] == expected[4]["bands"][0]["spans"][::9] != []

    content = bytearray(cache.read_bytes())
    content[-100] ^= 1
    cache.write_bytes(content)
    assert answers(large)[:3] == expected[:3]
    assert cache.read_bytes() != content
    assert list(large.parent.glob("*.part")) == []


def test_a_new_cache_clears_away_that_of_a_killed_server(large):
    Path(f"{large}-view").unlink(missing_ok=True)
    Path(f"{large}-view-0123abcd.part").write_text("unfinished")
    answers(large)
    assert [path.name for path in large.parent.glob("large.stf-*")] == ["large.stf-view"]


@pytest.mark.parametrize("flags", [["--remove"], ["--move", "moved.stf"]])
def test_the_cache_goes_with_its_trace(veritrace, flags):
    trace = traces.solver("gone.stf")
    for suffix in ("-view", "-view-0123abcd.part", "-view.png", "-view-notes.part"):
        Path(f"{trace}{suffix}").write_text("x")
    subprocess.run([veritrace.path.with_name("stftool"), trace, *flags], check=True)
    assert sorted(path.name for path in trace.parent.glob("gone.stf*")) == [
        "gone.stf-view-notes.part", "gone.stf-view.png"]


def test_an_interrupted_report_leaves_the_old_one_and_nothing_else(large, veritrace):
    Path("r.html").write_text("old")
    with subprocess.Popen([veritrace.path, "report", large, "-o", "r.html"]) as process:
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None and not (
                int(re.search(r"SigCgt:\s*(\w+)", status.read_text())[1], 16) >> SIGTERM - 1 & 1):
            time.sleep(0.001)
        process.terminate()
    assert process.returncode == -SIGTERM
    assert [(path.name, path.read_text()) for path in Path().glob("r.html*")] == [("r.html", "old")]


def test_a_report_says_where_detail_was_cut(large, browser, veritrace):
    assert "wrote large.html" in veritrace("report", large).stderr
    browser.open(Path("large.html").resolve().as_uri())
    assert "2 of 2 timelines have a resolution of" in browser.text(".notes")
    browser.click("#tabs >> text=Timeline")
    browser.enter("#end", "50ms")
    assert "Detail was cut to" in browser.text("#timeline .note")
    browser.click("#tabs >> text=Functions")
    estimate = {row[0]: row[1] for row in browser.rows("#flat tr")}["work"]
    exact = {row["function"]: row["self_s"] for row in
             veritrace.csv("functions", large, "--end", "50ms")}["work"]
    assert estimate == pytest.approx(exact * 1e9, rel=0.2)
    assert browser.text("#flat .note").startswith("Estimated")
    assert browser.flags() == dict(tree=["Estimated", "Thinned"], flat=["Estimated"],
                                   balance=["Estimated"])
    browser.enter("#search", "work")
    assert "at some time between" in browser.text("#details")
    browser.click("#tabs >> text=Iterations")
    assert browser.flags()["step-map"] == ["Estimated"]
    name, length, in_mpi, *_ = browser.rows("#step-list tr")[0]
    exact = veritrace.csv("iterations", large)[int(name.removeprefix("Step "))]
    assert length == round(exact["seconds"] * 1e9)
    assert in_mpi == pytest.approx(exact["mpi_s"] * 1e9, rel=0.6)


def test_a_report_stays_under_10_mb_whatever_the_names(veritrace):
    trace = Trace(1)
    generator = random.Random(3)
    for number in range(5000):
        trace[0].call(generator.randbytes(1800).hex(), number, number + 1)
        if number % 10 == 0:
            trace[0].definitions.flush()
    veritrace("report", trace.write(), "-o", "r.html")
    page = Path("r.html").read_text()
    data = json.loads(zlib.decompress(base64.b64decode(re.search(r'-stream">(.*?)<', page)[1])))
    assert len(page) < 10_000_000
    assert 0 < data["textCutAt"] < 3600
