"""Each chart, from the server and from a report, shows what the command line prints."""

from pathlib import Path

import pytest

from analyzer.planted import MS, Trace
from tools import rocprof
from viewer import traces
from viewer.browser import reported, serving

PART = dict(start=20 * MS, end=70 * MS, ranks="0,2")
SELECTIONS = [({}, []), (PART, ["--start", "20ms", "--end", "70ms", "--ranks", "0,2"])]


def ns(seconds):
    return round(seconds * 1e9)


@pytest.fixture(scope="module")
def trace():
    return traces.solver()


@pytest.fixture(scope="module")
def address(show, trace):
    with show(trace) as address:
        yield address


def assert_summary(browser, rows):
    facts = {(row["section"], row["name"]): row for row in rows}
    time = {name: ns(row["seconds"]) for (section, name), row in facts.items() if section == "time"}
    split = {row[0]: row[1] for row in browser.rows("#split tr")}
    assert split["Computation"] == time["computation"]
    assert split["of which waiting for a late partner"] == time["waiting"] > 0
    assert split["MPI"] == time["mpi"]
    assert [value for _, value in browser.rows("#efficiency tr")] == pytest.approx(
        [facts["efficiency", name]["fraction"] for name in
         ("parallel", "load_balance", "communication", "serialisation", "transfer")], abs=1e-6)
    assert [" ".join(texts) for texts in browser.rows(".finding", "p")] == [
        row["detail"] for row in rows if row["section"] == "finding"]


def test_it_opens_on_the_summary(browser, address, trace, veritrace):
    browser.open(address)
    assert_summary(browser, veritrace.csv("summary", trace))


def test_a_finding_leads_to_its_worst_instance(browser, address):
    browser.open(address)
    browser.click(".finding")
    details = browser.details()
    assert (details["title"], details["Where"], details["Called at"]) == (
        "MPI_Recv", "Rank 0", "app.c:13")
    assert (details["Start"], details["Duration"]) == (54 * MS, 16 * MS)
    start, end = browser.interval()
    assert start < 54 * MS and 70 * MS < end < 90 * MS


@pytest.mark.parametrize("view, flags", SELECTIONS)
@pytest.mark.parametrize("group", ["function", "class"])
def test_flat_profile(browser, address, trace, veritrace, view, flags, group):
    browser.open(address, tab="functions", functions=group, **view)
    assert sorted(browser.rows("#flat tr")) == sorted(
        (row[group], ns(row["self_s"]), ns(row["total_s"]), row["calls"])
        for row in veritrace.csv("functions", trace, "--group", group, *flags))


def test_load_balance_and_flame_graph(browser, address, trace, veritrace):
    browser.open(address, tab="functions", rows="node")
    times = {(row["node"], row["class"]): ns(row["self_s"]) for row in
             veritrace.csv("functions", trace, "--by-node", "--group", "class")}
    assert browser.rows("#balance tr") == [
        (node, sum(time for (own, group), time in times.items() if own == node and group != "MPI"),
         times[node, "MPI"]) for node in "ab"]
    assert browser.rows("#balance .legend", "span")[0][:2] == ("step", "compute")
    callee = veritrace.csv("functions", trace, "--view", "tree")[1]
    box = browser.box("#tree canvas")
    tip = browser.tip(box["x"] + 20, box["y"] + 52)
    assert (tip[0], tip[3]) == (callee["function"], f"Calls {callee['calls']}")
    assert tip[1].startswith(f"Total {callee['total_s'] * 1000:.0f} ms")


@pytest.mark.parametrize("view, flags", SELECTIONS)
def test_matrices(browser, address, trace, veritrace, view, flags):
    browser.open(address, tab="collectives", **view)
    assert sorted(browser.rows("#collectives-list tr")) == [
        (f"Rank {row['rank']}", row["operation"], row["calls"], row["bytes"], ns(row["total_s"]))
        for row in veritrace.csv("collectives", trace, "--by-rank", *flags)]
    browser.click("#tabs >> text=Messages")
    messages = veritrace.csv("messages", trace, *flags)
    assert sorted(browser.rows("#messages-list tr")) == [
        (f"Rank {row['sender']}", f"Rank {row['receiver']}", row["count"], row["bytes"],
         ns(row["total_s"])) for row in messages]
    box = browser.box("#messages canvas")
    assert browser.tip(box["x"] + 104 + 65, box["y"] + 28 + 195)[:3:2] == [
        "Rank 1 → Rank 0", f"Count: {messages[1]['count']}"]


def test_imbalance(browser, address, trace, veritrace):
    browser.open(address, tab="imbalance")
    assert browser.rows("#imbalance tr")[1:] == [
        (f"Rank {row['rank']}", ns(row["computation_s"]), ns(row["interconnect_s"]),
         ns(row["imbalance_s"])) for row in veritrace.csv("idealize", trace)]


def test_the_timeline_has_nested_calls_gpu_streams_and_the_critical_path(browser, address):
    browser.open(address, tab="timeline", start=25 * MS, end=50 * MS)
    assert [tip[:2] for tip in browser.column("#timeline", 0.3)] == [
        ("step", "25 ms"), ("MPI_Recv", "8 ms"), ("jacobi", "15 ms"),
        ("step", "25 ms"), ("compute", "10 ms"), ("Critical path", "85 ms on Rank 1"),
        ("step", "25 ms"), ("compute", "14 ms")]


def test_the_other_timelines(browser, address):
    browser.open(address, tab="timeline", start=25 * MS, end=50 * MS, attribute="bytes")
    assert browser.tip(*browser.point("#quantitative", 0.3, 50))[1:] == [
        "66.7%  compute", "33.3%  MPI_Recv"]
    browser.scroll_to("#counters")
    assert browser.tip(*browser.point("#counters", 0.3, 50))[1:] == [
        "Rank 0: 10 k", "Rank 1: 11 k", "Rank 2: 12 k"]
    browser.do("page.mouse.click", *browser.point("#qualitative", 0.4, 7))
    details = browser.details()
    assert [details[name] for name in ("From", "To", "Size", "Tag", "Start", "Duration")] == [
        "Rank 1", "Rank 0", 2000, "1", 35 * MS, 2 * MS]


def test_two_traces(browser, show, trace, veritrace):
    slower = traces.solver("slower.stf", slowness=2)
    with show(trace, slower) as address:
        browser.open(address, tab="compare")
        assert [row[:3] for row in browser.rows("#comparison tr")] == [
            (row["function"], ns(row["seconds_a"]), ns(row["seconds_b"]))
            for row in veritrace.csv("compare", trace, slower)]
        browser.do("page.selectOption", "#comparison select", "1")
        assert [row[:3] for row in browser.rows("#comparison tr")] == [
            (row["sizes"], ns(row["seconds_a"]), ns(row["seconds_b"]))
            for row in veritrace.csv("compare", trace, slower, "--view", "messages")]
        assert ("compute", "4 ms") in [tip[:2] for tip in browser.column("#timeline-b", 0.03)]


def test_hot_spots(browser, show, veritrace):
    source = Path("kernel.cpp").resolve()
    source.write_text("first\nsecond\nthird\n")
    samples = [rocprof.sample_row(rocprof.T + 10 * i, "v_add_f32", f"{source}:{line}", stall)
               for i, (line, stall) in enumerate([(2, "WAITCNT"), (2, "WAITCNT"), (2, None),
                                                  (3, None)])]
    kernels = [rocprof.KERNEL_COLUMNS, rocprof.kernel_row("add", rocprof.T, rocprof.T + 100)]
    veritrace("import", rocprof.write_csv("s.csv", [rocprof.SAMPLE_COLUMNS, *samples]),
              rocprof.write_csv("k.csv", kernels), "-o", "gpu.stf")
    with show("gpu.stf") as address:
        browser.open(address, tab="samples")
        assert [row[:2] for row in browser.rows("#hot-lines tr")] == [
            (f"kernel.cpp:{row['line']}", row["count"])
            for row in veritrace.csv("samples", "gpu.stf")]
        assert browser.rows("#hot-functions tr") == [("add", 4, "100.0%")]
        assert browser.tip(*browser.point("#overview", 0.5, 35))[1] == "100.0%  add"
        browser.click("#hot-lines .link")
        assert browser.rows("#details tr") == [("WAITCNT", 2)]
        assert browser.text("#details .here") == "75.0%2second"


def test_the_server_follows_the_interval_and_the_filter(browser, trace, veritrace):
    text = "funcfilter(!fg(compute)) # p2pfilter(tag(1:2))"
    flags = ["--start", "20ms", "--end", "70ms", "--ranks", "0,2", "--filter", text]
    with serving(trace) as server:
        browser.open(server.address, **PART)
        browser.enter("#filter", text)
        assert_summary(browser, veritrace.csv("summary", trace, *flags))
        browser.click("#tabs >> text=Messages")
        assert [row[2:4] for row in browser.rows("#messages-list tr")] == [
            (row["count"], row["bytes"]) for row in veritrace.csv("messages", trace, *flags)]
        browser.click("#tabs >> text=Timeline")
        assert "compute" not in [tip[0] for tip in browser.column("#timeline", 0.25)]
        browser.enter("#filter", "funcfilter(oops)")
        assert browser.text("#error").startswith("filter, column 12: expected one of")


def test_a_report_of_a_part(browser, trace, veritrace):
    flags = [*SELECTIONS[1][1], "--filter", "funcfilter(!fg(compute))"]
    with reported(trace, *flags) as address:
        browser.open(address)
        assert_summary(browser, veritrace.csv("summary", trace, *flags))
        assert browser.text("#length") == "50 ms"
        assert browser.text("#part") == (
            "This report holds only the time from 20.000 ms to 70.000 ms, ranks 0,2, "
            "what passes funcfilter(!fg(compute)).")
        assert all(flags == ["Filtered"] for flags in browser.flags().values())


def test_a_report_needs_no_other_file_and_says_what_it_cannot_select(browser, trace):
    with reported(trace) as address:
        browser.call("take", "requests")
        browser.open(address, **PART)
        assert [url for url in browser.call("take", "requests")
                if not url.startswith(("data:", address))] == []
        assert "not of the selection" in browser.text(".notes")
        assert all(flags == ["Not of the selection"] for flags in browser.flags().values())


def test_a_thousand_ranks_are_grouped_by_node_and_the_outlier_stays(browser, show):
    with show(traces.crowd(1024, straggler=777)) as address:
        browser.open(address, tab="timeline", hidden="collectives.path")
        x, y = browser.point("#timeline", -0.05, 35)
        assert browser.tip(x, y) == ["Rank 777 on node24"]
        assert browser.tip(x, y + 21) == ["node0: ranks 0-31"]
        assert browser.tip(*browser.point("#timeline", 0.5, 56))[1] == "100.0%  MPI_Barrier"
        browser.do("page.mouse.click", x, y + 21)
        assert browser.tip(x, y + 42) == ["Rank 0 on node0"]


def test_names_stay_text(browser, show):
    name = "</script><img src=x onerror=\"throw 1\">&amp;\x01"
    trace = Trace(1, hosts=[name])
    trace[0].call(name, 0, 10, group=name)
    with show(trace.write("<b>.stf")) as address:
        for tab in ("summary", "timeline", "functions"):
            browser.open(address, tab=tab, rows="node", pick="0_0_3_1_0_10000000.10000000")
            assert browser.details()["title"].startswith("</script><img")
            assert browser.call("page.evaluate", "document.images.length") == 0
        assert browser.rows("#flat tr")[0][0] == name
        assert browser.text("#name") == "<b>.stf"
        browser.call("download", "#save", str(Path("names.png").resolve()))


def test_lost_events_are_not_drawn_as_user_code(browser, show):
    trace = Trace(1)
    for at in (10, 40, 70):
        trace[0].call("work", at, at + 20)
        trace[0].flush()
    trace[0].chunks[1] = b""
    with show(trace.write()) as address:
        browser.open(address, tab="timeline")
        assert [browser.tip(*browser.point("#quantitative", at / 90, 50))[1:]
                for at in (20, 50, 65, 80)] == [
            ["100.0%  work"], [], ["100.0%  User_Code"], ["100.0%  work"]]
        assert browser.colour("#timeline", *browser.point("#timeline", 55 / 90, 32)) == [
            0xf2, 0xf4, 0xf7, 255]


def test_a_message_that_nobody_received_is_not_drawn_as_delivered(browser, show):
    trace = Trace(2)
    for rank in trace:
        rank.call("start", 0, 1)
    trace[0].send(10, 30, to=1)
    trace[1].recv(10, 30, source=0)
    trace[0].send(60, 80, to=1, tag=7)
    for rank in trace:
        rank.call("end", 99, 100)
    with show(trace.write()) as address:
        browser.open(address, tab="timeline", hidden="path")
        assert [tip[1] for at in (0.2, 0.7) for tip in browser.column("#timeline", at)
                if tip[0].startswith("Message")] == ["8 B, 20 ms", "8 B, no receive recorded"]
        browser.do("page.mouse.click", *browser.point("#qualitative", 0.6, 7))
        assert browser.details()["Receive"].startswith("none recorded")
        assert "Rate" not in browser.details()


def test_a_trace_without_events(browser, show):
    with show(Trace(2, bare=True).write()) as address:
        for tab in ("summary", "timeline", "functions", "messages", "collectives", "imbalance",
                    "iterations"):
            browser.open(address, tab=tab)
            assert browser.call("page.textContent", "#error") == ""
