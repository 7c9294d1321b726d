"""What a click tells, and how hangs and deaths are drawn, from the server and from a report."""

import json

import pytest

from analyzer.planted import MS
from viewer import traces
from viewer.browser import serving


@pytest.fixture(scope="module")
def trace():
    return traces.oddities()


@pytest.fixture(scope="module")
def address(show, trace):
    with show(trace) as address:
        yield address


def test_input_is_read_as_on_the_command_line(browser, address, trace, veritrace):
    browser.open(address, tab="functions", rows="rank")
    for text in ["9", "3-1", "2-1", "0,", "workers", "0:N-1:2", "0:n", "1,0-1", "0:2:0", "-1"]:
        browser.enter("#ranks", text)
        result = veritrace("functions", trace, "--by-rank", "--format=json", f"--ranks={text}",
                           check=False)
        if result.returncode != 0:
            assert f"--{browser.text('#error')}" in result.stderr and browser.text("#error")
        else:
            assert [row[0] for row in browser.rows("#balance tr")] == sorted(
                {f"Rank {row['rank']}" for row in json.loads(result.stdout)})
    browser.enter("#ranks", "")
    for text, end in [("0.05", 50 * MS), ("2e4us", 20 * MS), ("30 ms", 30 * MS), ("1min", None)]:
        browser.enter("#end", text)
        if end is None:
            assert "--" + browser.text("#error") in veritrace(
                "functions", trace, "--end", text, check=False).stderr
        else:
            assert browser.interval() == (0, end)


def test_a_hang_and_a_death_show_in_every_grouping(browser, address):
    for rows in ("thread", "node"):
        browser.open(address, tab="timeline", rows=rows, hidden="path")
        tips = browser.column("#timeline", 0.8)
        hang = next(tip for tip in tips if tip[0] == "MPI_Recv")
        assert hang[1] == "40 ms, never returned" and hang[3].startswith("Rank 0")
        assert "rank 2 got signal 11" in browser.text("#timeline .note").lower()
        assert ("Last seen at 40.00 ms", "Rank 2: got signal 11 (SIGSEGV)") in tips
        x, y = tips[hang]
        assert len({tuple(browser.colour("#timeline", x + i, y)) for i in range(9)}) > 1
    browser.click_on("MPI_Recv", 0.8)
    details = browser.details()
    assert (details["Outcome"], details["Open for"]) == ("Never returned", 40 * MS)
    assert "Duration" not in details

    browser.open(address, tab="timeline", start=0, end=MS, ranks="1-2")
    assert list(browser.column("#timeline", -0.05)) == [
        (f"Rank 1{thread} on a", "Rank 1: got signal 15 (SIGTERM)")
        for thread in ("", ", OpenMP worker 1", ", OpenMP worker 2")] + [
        ("Rank 2 on b", "Rank 2: got signal 11 (SIGSEGV)")]


def test_a_call_that_never_returned_is_waiting(browser, address):
    browser.open(address, tab="imbalance")
    assert ("MPI_Recv", 2 * MS, 40 * MS) in browser.rows("#breakdown tr")


def test_polls_and_the_domain_of_a_range(browser, address):
    browser.open(address, tab="timeline", end=40 * MS, hidden="path.messages")
    browser.click_on("MPI_Test", 15 / 40)
    assert [browser.details()[name] for name in ("Failed polls", "Time inside", "Spread over")] == [
        46, 0.15 * MS, 9 * MS]
    browser.click_on("phase", 32 / 40)
    assert browser.details()["Domain"] == "solver"
    assert "residual" not in browser.details()


def test_a_message_says_who_waited(browser, address):
    browser.open(address, tab="timeline", start=15 * MS, end=35 * MS, hidden="path")
    place = next(place for tip, place in browser.column("#timeline", 0.45).items()
                 if tip[0].startswith("Message"))
    unmarked = browser.colour("#timeline", place[0], place[1] + 2)
    browser.do("page.mouse.click", *place)
    browser.do("page.reload")
    assert browser.texts(".wait") == [
        "Late receiver. Rank 0 waited 6 ms in MPI_Send at app.c:21 for rank 1 to reach app.c:31."]
    assert [browser.details()[name] for name in ("Sent by", "Received by")] == [
        "MPI_Send at app.c:21", "MPI_Recv at app.c:31"]
    place = next(place for tip, place in browser.column("#timeline", 0.45).items()
                 if tip[0].startswith("Message"))
    marked = browser.colour("#timeline", place[0], place[1] + 2)
    assert marked == [0xff, 0xe1, 0x4d, 255] != unmarked

    waitall = "Late sender. Rank 0 waited 7.9 ms in MPI_Waitall at app.c:20 for rank 1 to reach " \
        "app.c:30."
    later = "Its receiver was waiting, but for something that came later:"
    for tag, remarks in [(69, []), (10, [later])]:
        start = 3 * MS + tag * MS // 10
        browser.open(address, tab="timeline", pick=f"l0_0_1_0_{tag}_{start}_{10 * MS}.{100 * MS}")
        assert browser.texts(".wait") == [*remarks, waitall]


def test_a_counter_reads_as_its_line(browser, address):
    expected = dict(before=[None, "30", None], point=[None, None, None], after=[None, "10", "30"],
                    curve=[None, "20", None])
    browser.open(address, tab="timeline", ranks=1)
    for name, values in expected.items():
        browser.do("page.selectOption", "#counters select", dict(label=name))
        browser.scroll_to("#counters")
        tips = [browser.tip(*browser.point("#counters", at, 50))[1:] for at in (0.2, 0.5, 0.8)]
        assert [str(round(float(tip[0].split()[2]))) if tip else None for tip in tips] == values


def test_the_records_of_a_call_and_of_a_mark(browser, trace):
    with serving(trace) as server:
        browser.open(server.address)
        browser.enter("#search", "waitall")
        assert browser.details()["Received"] == "70 messages"
        assert browser.texts("#details h3").count("RECV") == 64
        assert browser.texts("#details .nothing")[-1].startswith("6 more")
        assert browser.text(".wait").startswith("Late sender. Rank 0 waited 7.9 ms")
        browser.enter("#search", "converged")
        assert browser.details()["residual"] == "17"
