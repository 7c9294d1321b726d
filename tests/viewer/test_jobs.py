"""The page on the traces of real jobs."""

from collector.nvtx.support import nvtx_flags
from status.stalls import stalled
from viewer.browser import reported, serving


def test_a_deadlock_is_drawn_as_its_cycle(mpi, browser, veritrace):
    result = mpi.run(mpi.compile("mpi-examples/wrong/deadlock.c"), ranks=3, preload="VTmc",
                     env={"VT_CHECK_TRACING": "on"}, check=False)
    stood = [(row["name"].capitalize(), row["detail"]) for row in
             veritrace.csv("summary", result.trace)
             if row["section"] == "standing" and row["name"].startswith("rank ")]
    with reported(result.trace) as address:
        browser.open(address)
    assert browser.text("#ending h2").startswith("Deadlock")
    assert browser.rows("#ending", ".entry") == [tuple(map("".join, stood))]
    assert browser.call("page.getAttribute", ".cycle canvas", "aria-label") == \
        "Rank 0 waits for 2 waits for 1 waits for 0"
    browser.click("#reports .entry")
    assert browser.details()["title"] == "GLOBAL:DEADLOCK:HARD"
    assert "MPI_Recv(" in browser.text("#details .here")
    assert "rank 0 → 2 → 1 → 0" in browser.text("#timeline .note")

    with reported(result.trace, "--no-source") as address:
        browser.open(address)
    browser.click("#ending .entry")
    assert "it is not in this report" in browser.text("#details")


def test_nothing_of_the_old_run_outlasts_a_rerun(mpi, browser):
    program = mpi.compile("mpi-examples/halo.c")
    with serving(mpi.run(program, args=[5], preload="VT").trace) as server:
        browser.open(server.address)
        browser.enter("#search", "waitall")
        browser.click("#whole")
        mpi.run(program, args=[7], preload="VT")
        browser.click("#tabs >> text=Functions")
        assert browser.flags()["flat"] == ["Out of date"]
        browser.do("page.reload")
        assert {row[0]: row[3] for row in browser.rows("#flat tr")}["MPI_Waitall"] == 2 * 7
        assert "pick" in browser.view() and browser.call("page.isHidden", "#details")


def test_nvtx_ranges_have_their_own_colours(mpi, browser, veritrace):
    program = mpi.compile("programs/stages.c", flags=nvtx_flags())
    result = mpi.run([veritrace.path, "record", program])
    with serving(result.trace) as server:
        browser.open(server.address, ranks=0)
        browser.enter("#search", "assemble")
        place = browser.point("#timeline", 0.65, 72)
        assert browser.tip(*place)[0] == "assemble"
        assert browser.colour("#timeline", *place) == [0x76, 0xb9, 0x00, 255]
        browser.enter("#search", "Sendrecv")
        assert browser.details()["bytes"] == "2048"
        assert "MPI_Sendrecv(out" in browser.text("#details .here")


def test_a_job_that_hangs_is_not_shown_as_dead(mpi, browser):
    with stalled(mpi, "sleep", ranks=2, wait=0), serving("stall.stf") as server:
        browser.open(server.address, tab="timeline")
        browser.call("page.waitForSelector", "#error >> text=Follow the job")
        browser.do("page.reload")
        assert [len(tip) for tip in browser.column("#timeline", -0.05)] == [1, 1]
        browser.click("#tabs >> text=Summary")
        browser.click("#ending .entry")
        assert browser.details()["Outcome"] == "Has not returned yet"
