"""The first NaN and the first difference on the page, from real jobs."""

from pathlib import Path

from diverge.runs import record, rows, solver, told
from status.stalls import under_one_mpi
from viewer.browser import reported, serving


def marks(browser, chart):
    """The marks at the time of the picked one, which must be in sight."""
    time = browser.details()["Time"]
    start, end = browser.interval() or (0, time + 1)
    assert start <= time < end
    browser.open(browser.call("page.url").split("?")[0],
                 **browser.view() | dict(start=time - 50, end=time + 50))
    return [tip[0] for tip in browser.column(chart, 0.5) if ", call " in tip[-1]]


@under_one_mpi(0)
def test_a_nan_is_marked_where_it_began_and_arrived(mpi, browser, veritrace):
    trace = solver(mpi, "sentinels", "nan:2:7", "crash:0:15")
    with reported(trace) as address:
        browser.open(address, ranks=0)
    assert browser.text("#nan-a h2") == told(veritrace, "--nan", trace).splitlines()[0]
    assert (browser.flags()["nan-a"], browser.text("#nan-a .note")) == ([], "Of the whole run.")
    assert "taken for sentinels" in browser.text("#nan-a")
    assert browser.texts("#nan-a .link") == [
        f"Rank {row['rank']}" for row in rows(veritrace, "--nan", trace)[1:]]
    browser.click("#nan-a .finding")
    details = browser.details()
    assert (details["Where"], details["Step"]) == ("Rank 2", "7")
    assert details["Element"].startswith("17 of field")
    assert "MPI_Send(field" in browser.text("#details .here")
    assert marks(browser, "#timeline") == ["First NaN or infinity"]
    browser.click("#tabs >> text=Summary")
    browser.click("#nan-a .link")
    assert browser.details()["Where"] == "Rank 3"
    assert marks(browser, "#timeline") == ["The NaN or infinity arrives"]

    mpi.run([veritrace.path, "report", trace, "--parallel", "-o", "many.html"], ranks=2)
    assert Path("many.html").read_text() == Path("report.html").read_text()


@under_one_mpi(0)
def test_the_first_difference_is_marked_in_both_runs(mpi, browser, veritrace):
    good, bad = solver(mpi, "sentinels"), solver(mpi, "sentinels", "nan:2:7", "crash:0:15")
    with serving(good, bad) as server:
        browser.open(server.address)
        assert browser.text("#difference h2") == "The runs first differ on rank 2, in step 7."
        assert f"{good.name}: No new NaN" in browser.text("#fingerprints")
        assert f"Note: {bad} is cut short" in browser.text("#difference")
        browser.click("#difference .finding")
        assert browser.details()["Cause"].startswith("The rank's own computation")
        assert "First difference" in marks(browser, "#timeline")
        browser.click("#tabs >> text=Summary")
        browser.click("#nan-b .link")
        assert browser.view()["tab"] == "compare"
        assert any("arrives" in title for title in marks(browser, "#timeline-b"))
    with serving(good, bad, "--ignore", "exchange") as server:
        assert [found["rows"] for found in server.ask("meta")["divergences"]] == [[], [], []]


@under_one_mpi(1)
def test_a_mark_is_on_the_thread_that_made_the_call(mpi):
    program = mpi.compile("tests/diverge/programs/workers.c", flags=["-pthread"])
    with serving(*(record(mpi, program, *args, ranks=1)[1]
                   for args in ([1], [3, "other"]))) as server:
        found = server.ask("meta")["divergences"][0]["rows"][0]["marks"]
        assert found
        for mark in found:
            call = server.ask("find", trace=mark["side"], text="Sendrecv", start=mark["time"])
            assert (call["thread"], call["start"]) == (mark["thread"], mark["time"])
