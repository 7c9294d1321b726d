"""Figures agree with the command line, and thinning keeps what the user asks for."""

import pytest

from analyzer.planted import MS, PATTERNS, Trace
from tools import rocprof
from viewer import traces
from viewer.browser import reported, serving


def test_thinning_keeps_the_tagged_and_the_largest(browser):
    with serving(traces.chatter()) as server:
        browser.open(server.address, tab="timeline", attribute="bytes")
        assert browser.flags() == dict(timeline=["Thinned"], quantitative=[],
                                       qualitative=["Thinned"])
        browser.do("page.mouse.click", *browser.point("#qualitative", 31234 / 60000, 7))
        assert browser.details()["Size"] == 10 ** 7
        browser.enter("#tag", "p2pfilter(volume(1:1000) && sender(2))")
        for card in ("#timeline", "#qualitative"):
            assert "with 88 of 88 tagged" in browser.text(f"{card} .note")


def test_arrows_in_a_coarse_row_end_where_it_is_painted(browser):
    trace = Trace(2)
    for rank in trace:
        for step in range(4000):
            with rank.inside("outer", step, step + 0.9):
                rank.call("rare", step, step + 0.01)
            if step == 2000:
                if rank.rank == 0:
                    rank.send(step + 0.92, step + 0.98, to=1)
                else:
                    rank.recv(step + 0.92, step + 0.98, source=0)
    with reported(trace.write()) as address:
        browser.open(address, tab="timeline", hidden="path")
    middle_of_the_first_lane = browser.point("#timeline", 2000.95 / 4000, 48)
    assert browser.tip(*middle_of_the_first_lane)[0].startswith("Message")


def test_the_summary_has_the_words_of_the_command(browser, veritrace):
    kernels = [rocprof.KERNEL_COLUMNS, rocprof.kernel_row("add", rocprof.T, rocprof.T + 100)]
    veritrace("import", rocprof.write_csv("k.csv", kernels), "-o", "gpu.stf")
    idle = Trace(1)
    idle[0].call("work", 0, 100)
    idle[0].worker().call("parallel", 0, 10, group="OpenMP")
    for trace, words in [("gpu.stf", "add"), (idle.write(), "OpenMP threads lose more time")]:
        printed = veritrace("summary", trace).stdout
        with reported(trace) as address:
            browser.open(address)
        assert sorted(browser.texts("#panel h2")) == sorted(
            section.splitlines()[0] for section in printed.split("\n\n")[1:])
        assert words in browser.text("#panel")
        for paragraph in browser.texts("#panel .words"):
            assert paragraph in " ".join(printed.split())


def test_our_own_flush_is_not_the_time_of_a_call(browser, show):
    trace = Trace(2)
    for rank in trace:
        with rank.inside("MPI_Send", 0, 52, line=5):
            rank.put("SEND", 1, 1 - rank.rank, 0, 8, 0)
            rank.overhead(1, 51)
        rank.send(60, 90, to=1 - rank.rank, line=5)
    with show(trace.write()) as address:
        browser.open(address, tab="imbalance")
        assert browser.rows("#breakdown tr") == [("MPI_Send", 64 * MS, 0)]
        browser.click("#tabs >> text=Functions")
        assert browser.rows("#flat tr")[0][:2] == ("MPI_Send", 64 * MS)
        browser.click("#tabs >> text=Summary")
        browser.click(".finding:has-text('MPI_Send')")
        assert browser.details()["Start"] == 60 * MS


def test_start_up_hides_no_outlier(browser):
    with reported(traces.crowd(66, straggler=40, setup=20000)) as address:
        browser.open(address, tab="timeline")
    assert next(iter(browser.column("#timeline", -0.05))) == ("Rank 40 on node1",)


def test_a_slower_run_by_class(browser, show, veritrace):
    fast, slow = Trace(1), Trace(1)
    for trace, length in [(fast, 58), (slow, 100)]:
        trace[0].call("solve", 0, length / 2)
        trace[0].call("assemble", length / 2, length)
    paths = fast.write("a.stf"), slow.write("b.stf")
    with show(*paths) as address:
        browser.open(address, tab="compare", functions="class", start=60 * MS, end=70 * MS)
        assert browser.text("#timeline-a .note") == "This run had ended by then, at 58 ms."
        browser.click("#whole")
    verdict = "B takes 1.72 times as long as A."
    assert browser.text("#comparison .note") == verdict
    assert veritrace("compare", *paths).stdout.endswith(f"{verdict}\n")
    assert [row[:3] for row in browser.rows("#comparison tr")] == [
        ("Runtime", 58 * MS, 100 * MS), ("Application", 58 * MS, 100 * MS), ("MPI", 0, 0)] == [
        (row["name"], pytest.approx(row["seconds_a"] * 1e9), pytest.approx(row["seconds_b"] * 1e9))
        for row in veritrace.csv("compare", *paths, "--view", "classes")]


def test_many_collectives_keep_their_names(browser):
    names = ["Allgather", "Allgatherv", "Allreduce", "Alltoall", "Alltoallv", "Alltoallw",
             "Barrier", "Bcast", "Exscan", "Gather", "Gatherv", "Reduce_scatter",
             "Reduce_scatter_block"]
    trace = Trace(2)
    for rank in trace:
        for at, name in enumerate(names):
            with rank.inside(f"MPI_{name}", at, at + 1):
                rank.put("COLLECTIVE", 1, PATTERNS["Allreduce"], rank.function(f"MPI_{name}"),
                         -2, 8, 8, 0, 0)
    with reported(trace.write()) as address:
        browser.open(address)
    browser.call("page.evaluate", """{
        const pen = CanvasRenderingContext2D.prototype, fillText = pen.fillText;
        window.written = [];
        pen.fillText = function (...given) { written.push(given[0]); fillText.apply(this, given); };
        null }""")
    browser.click("#tabs >> text=Collectives")
    assert set(names) <= set(browser.call("page.evaluate", "written"))


def test_a_report_of_statistics_follows_the_ranks(mpi, browser, veritrace):
    result = mpi.run(mpi.compile("mpi-examples/halo.c"), ranks=3, preload="VT",
                     env={"VT_STATISTICS": "on", "VT_PROCESS": "0:N off"})
    with reported(result.trace) as address:
        browser.open(address, tab="messages", ranks=0)
    assert sorted(row[2:4] for row in browser.rows("#messages-list tr")) == sorted(
        (row["count"], row["bytes"]) for row in veritrace.csv("messages", result.trace, "--ranks=0")
    ) != []
    browser.click("#tabs >> text=Functions")
    assert {row[0]: row[3] for row in browser.rows("#flat tr")} == {
        row["function"]: row["calls"]
        for row in veritrace.csv("functions", result.trace, "--ranks=0")}
