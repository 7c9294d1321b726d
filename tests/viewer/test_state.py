"""The view lives in the URL and the history; input is checked; figures say what they belong to."""

import os

import pytest

from analyzer.planted import MS, Trace
from viewer import traces
from viewer.browser import reported, serving

CARDS = ["tree", "flat", "balance"]


@pytest.fixture(scope="module")
def trace():
    return traces.solver()


@pytest.fixture(scope="module")
def server(trace):
    with serving(trace) as server:
        yield server


def walk_through_history(browser, address):
    browser.open(address)
    browser.click(".finding")
    found = browser.view()
    browser.click("#tabs >> text=Messages")
    browser.enter("#ranks", "2")
    assert len(browser.rows("#messages-list tr")) == 1
    browser.do("page.evaluate", "history.back()")
    browser.call("page.waitForFunction", "document.querySelector('#ranks').value === ''")
    browser.press("b")
    assert browser.view() == found
    assert browser.details()["title"] == "MPI_Recv"
    for _ in range(2):
        browser.press("b")
        assert browser.view() == {}
    assert browser.text("#tabs [aria-current=true]") == "Summary"
    assert browser.call("page.isHidden", "#details")
    browser.click("#forward")
    assert browser.view() == found


def type_wrong_input(browser, address):
    browser.open(address, tab="functions")
    whole = browser.rows("#flat tr")
    text = "funcfilter(fg(compute, step) && tg(0:2) && !fg(MPI_Recv) && oops(1))"
    browser.enter("#filter", text)
    for control in ["#theme", "#tabs >> text=Imbalance", "#tabs >> text=Functions"]:
        browser.click(control)
        assert browser.text("#error").startswith("filter, column 61: expected one of")
    assert browser.text("#error mark") == "oops(1))"
    field, error = browser.box("#filter"), browser.box("#error p")
    assert error["left"] <= field["left"] < error["right"]
    assert browser.call("page.evaluate", """{ const field = document.querySelector("#filter");
                                              field.scrollWidth <= field.clientWidth }""")
    assert browser.flags() == {card: ["Out of date"] for card in CARDS}
    assert browser.rows("#flat tr") == whole
    browser.do("page.reload")
    assert browser.flags()["flat"] == ["Out of date"]

    browser.enter("#filter", "funcfilter(fg(MPI_Recv))")
    assert browser.text("#error") == ""
    assert browser.flags() == {card: ["Filtered"] for card in CARDS}
    assert [row[0] for row in browser.rows("#flat tr")] == ["MPI_Recv"]


def test_the_history_has_each_view(browser, server):
    walk_through_history(browser, server.address)


def test_an_error_stays_beside_its_field_and_marks_the_figures(browser, server):
    type_wrong_input(browser, server.address)


def test_the_main_flows_in_firefox(firefox, server, trace):
    type_wrong_input(firefox, server.address)
    with reported(trace) as address:
        walk_through_history(firefox, address)
    firefox.open(address, tab="timeline")
    firefox.call("page.mouse.move", *firefox.point("#timeline", 0.25, 50))
    firefox.call("page.mouse.down")
    firefox.call("page.mouse.move", *firefox.point("#timeline", 0.5, 50))
    firefox.do("page.mouse.up")
    assert firefox.interval() == pytest.approx((25 * MS, 50 * MS), abs=0.2 * MS)
    firefox.click_on("jacobi", 0.3)
    assert firefox.details()["Duration"] == 15 * MS
    for tab in range(len(firefox.texts("#tabs button"))):
        firefox.click(f"#tabs button >> nth={tab}")
        assert firefox.text("#error") == "" and firefox.flags()


def test_a_filter_that_names_nothing_is_pointed_out(browser, server, trace, veritrace):
    words = "filter names 'MPI_Sned', which is no function or class of the trace"
    browser.open(server.address, tab="timeline", filter="funcfilter(fg(MPI_Sned))")
    assert browser.text("#error") == words
    assert words in veritrace("functions", trace, "--filter", "funcfilter(fg(MPI_Sned))").stderr
    known = "funcfilter(fg(MPI, step) && tg(b)) # p2pfilter(comm(COMM_WORLD))"
    assert veritrace("functions", trace, "--filter", known).stderr == ""


def test_an_interval_is_taken_as_far_as_the_run_has_it(browser, server):
    browser.open(server.address)
    browser.enter("#start", "40ms")
    browser.enter("#end", "1s")
    assert browser.interval() == (40 * MS, 100 * MS + 1)
    assert browser.value("#end") == "100.000 ms"
    browser.enter("#start", "5")
    browser.enter("#end", "6")
    browser.click("#tabs >> text=Functions")
    assert (browser.value("#start"), browser.text("#error")) == ("5", "The run ends at 100 ms.")
    assert browser.flags()["flat"] == ["Out of date"]
    browser.click("#whole")
    assert (browser.value("#start"), browser.text("#error")) == ("0.00 ms", "")
    assert browser.flags()["flat"] == []


def test_find_starts_where_the_user_is_and_knows_what_is_hidden(browser, server):
    browser.open(server.address, tab="timeline")
    browser.enter("#search", "mpi_recv")
    browser.enter("#end", "90ms")
    browser.enter("#start", "50ms")
    browser.enter("#search", "mpi_recv")
    assert browser.details()["Start"] == 54 * MS
    browser.enter("#filter", "funcfilter(fg(compute))")
    browser.enter("#search", "mpi_recv")
    assert browser.text("#error") == 'Every call with "mpi_recv" in its name is hidden by Filter.'


def test_a_tooltip_goes_when_the_view_moves(browser, server):
    browser.open(server.address, tab="timeline")
    assert browser.tip(*browser.point("#timeline", 0.1, 32))
    browser.press("w")
    assert browser.call("page.isHidden", "#tip")


def test_a_rerun_and_the_end_of_the_server_are_noticed(browser):
    def compute():
        return {row[0]: row[1] / MS for row in browser.rows("#flat tr")}["compute"]

    path = traces.solver("app.stf")
    with serving(path) as server:
        browser.open(server.address, tab="functions")
        assert compute() == 112
        os.replace(traces.solver("next.stf", slowness=2), path)
        browser.call("page.waitForSelector", "#error button")
        browser.enter("#ranks", "0")
        assert browser.texts("#error p") == ["app.stf has been replaced.Reload"]
        assert browser.flags() == {card: ["Out of date"] for card in CARDS}
        browser.call("page.click", "#error button")
        browser.do("page.waitForSelector", "#flat .filtered")
        assert compute() == 16

        traces.solver("app.stf", slowness=1.5)  # in place, as with SINGLESTF
        browser.do("page.reload")
        assert (compute(), browser.text("#error")) == (12, "")
    browser.enter("#ranks", "1")
    browser.click("#theme")
    assert "The server does not answer" in browser.text("#error")
    assert all("Out of date" in flags for flags in browser.flags().values())


def test_a_trace_that_grows_can_be_followed(browser):
    trace = Trace(1)
    trace[0].call("early", 0, 10)
    trace[0].definitions.flush()
    trace[0].flush()
    early = trace[0].definitions.chunks[0] + trace[0].chunks[0]
    trace[0].call("late", 10, 20)
    path = trace.write("app.stf", file_per_rank=True)
    data, = path.parent.glob("app.stf.*")
    whole = data.read_bytes()
    data.write_bytes(early)
    with serving(path) as server:
        browser.open(server.address, tab="functions")
        assert "late" not in browser.text("#flat")
        data.write_bytes(whole)
        browser.call("page.waitForSelector", "#error button")
        browser.click("#theme")
        assert browser.flags()["flat"] == ["Out of date"]
        browser.call("page.click", "#error >> text=Follow the job")
        browser.do("page.waitForSelector", "#flat >> text=late")
        assert browser.view()["follow"] == "1"


def test_ranks_of_the_larger_of_two_traces(browser, show, trace):
    smaller = traces.crowd(2, straggler=0)
    with show(smaller, trace) as address:
        browser.open(address, tab="compare")
        whole = browser.rows("#comparison tr")
        browser.enter("#ranks", "0-2")
        assert (browser.text("#error"), browser.rows("#comparison tr")) == ("", whole)
        browser.enter("#ranks", "2")
        assert list(browser.column("#timeline-b", -0.05)) == [("Rank 2 on b",)]
        browser.enter("#ranks", "3")
        assert browser.text("#error") == "ranks names rank 3, but the trace has 3 ranks"
