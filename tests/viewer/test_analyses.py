"""Call paths, iterations, the machine and scaling show what the command line prints."""

from pathlib import Path

import pytest

from analyzer.planted import MS, Trace
from viewer import traces
from viewer.browser import GUTTER, MARGIN, reported

LANE = 21  # of viewer/web/flame.js
LONGEST = 1320 * MS  # the run on one rank, which sets the scale


def ns(seconds):
    return round(seconds * 1e9)


@pytest.fixture(scope="module")
def runs():
    return [traces.application(ranks) for ranks in (4, 1, 2)]


@pytest.fixture(scope="module")
def trace(runs):
    return runs[0]


@pytest.fixture(scope="module")
def address(show, runs):
    with show(*runs) as address:
        yield address


def flames(browser, fraction):
    """The boxes below the root at that fraction of the width."""
    box = browser.box("#tree canvas")
    x = (fraction * box["width"] - GUTTER) / (box["width"] - GUTTER - MARGIN)
    return {tip[0]: (tip, place) for tip, place in browser.column("#tree", x).items()}


def test_the_flame_graph_has_call_paths_and_waiting(browser, address, trace, veritrace):
    browser.open(address, tab="functions")
    rows = veritrace.csv("functions", trace, "--view", "tree")
    below_main = rows[[row["function"] for row in rows].index("main"):][:4]
    boxes = flames(browser, 0.95 if rows[0]["function"] != "main" else 0.05)
    browser.do("page.mouse.click", *boxes["main"][1])
    browser.do("page.reload")
    boxes = flames(browser, 0.01)
    assert [(name, tip[1].split(" (")[0]) for name, (tip, _) in boxes.items()][1:] == [
        (row["function"], f"Total {row['total_s'] * 1000:.0f} ms") for row in below_main]
    waited = sum(row["seconds"] for row in veritrace.csv("waits", trace)
                 if "chemistry" in row["path"])
    tip, (x, _) = boxes["chemistry"]
    assert tip[-1].startswith(f"Waiting {waited * 1000:.0f} ms")
    foot = browser.box("#tree canvas")["y"] + 3 * LANE - 3
    assert browser.colour("#tree", x, foot) == [0x9b, 0x13, 0x13, 255]


def test_a_call_has_its_path_and_the_source_of_each_level(browser, show, trace):
    Path("app.c").write_text("".join(f"line {number}\n" for number in range(1, 40)))
    with show(trace) as address:
        browser.open(address)
        assert "Worst instance" not in browser.text(".finding:has-text('Shared core')")
        browser.click(".finding:has-text('Path: main > chemistry > mp_sum')")
        assert browser.texts(".level") == ["mp_sumapp.c:10", "chemistryapp.c:22", "mainapp.c:31"]
        assert browser.text(".wait") == ("Wait at N×N. Rank 0 waited 40 ms in MPI_Allreduce at "
                                         "app.c:22 for rank 1 to reach app.c:22.")
        assert browser.text(".here") == "22line 22"
        browser.click(".level >> text=main")
        browser.do("page.reload")
        assert browser.text(".here") == "31line 31"


def test_iterations(browser, address, trace, veritrace):
    rows = veritrace.csv("iterations", trace)
    step = rows[23]
    interval = ns(step["start_s"]), ns(step["start_s"] + step["seconds"])
    browser.open(address, tab="iterations")
    assert browser.rows("#step-list tr")[0] == (
        "Step 23", ns(step["seconds"]), ns(step["mpi_s"]), ns(step["wait_s"]), step["slowest_rank"])
    tips = browser.column("#step-map", 23.5 / len(rows))
    assert [tip[:2] for tip in tips] == [
        (f"Step 23, rank {rank} on {host}", f"Time outside MPI: {time} ms")
        for rank, host, time in [(0, "a", 8), (1, "a", 48), (2, "b", 8), (3, "b", 8)]]
    browser.click_on("Step 23", 23.5 / len(rows), "#steps")
    assert browser.interval() == interval

    browser.open(address, tab="timeline")
    browser.click_on("Step 23", sum(interval) / 2 / LONGEST, "#overview")
    assert browser.interval() == interval


def test_a_step_is_divided_as_the_times_of_its_ranks_are(browser):
    """Rank 1 ends step 3 late, so rank 0 waits for it in step 4, which it began early."""
    trace = Trace(2)
    for step in range(12):
        at, late = 10 * step + 100 * (step > 3), 100 * (step == 3)
        trace[0].collective("Allreduce", at + 1 - 100 * (step == 4), at + 10, line=5)
        trace[1].collective("Allreduce", at + 1, at + 10 + late, line=5)
    with reported(trace.write()) as address:
        browser.open(address, tab="iterations")
    assert browser.rows("#step-list tr")[0][:3] == ("Step 3", 110 * MS, 118 * MS)
    outside, in_mpi, *_ = browser.call("page.evaluate", """[...document.querySelector(
        "#step-list .bar").children].map((part) => part.getBoundingClientRect().width)""")
    assert outside / in_mpi == pytest.approx(2 / 118, rel=0.1)


def test_placement_and_memory(browser, address):
    browser.open(address, tab="machine")
    assert [(*row[:3], *row[-2:]) for row in browser.rows("#usage tr")] == [
        ("Rank 0", "a", "CPU 0", 100e6, 100e6), ("Rank 1", "a", "CPU 0", 100e6, 100e6),
        ("Rank 2", "b", "CPUs 0-1", 500e6, 500e6), ("Rank 3", "b", "CPUs 2-3", 100e6, 100e6)]
    assert list(browser.column("#placement", 0.02)) == [
        ("Ranks 0-1 on a", "CPU 0", "Waited for a CPU: 50.0%"),
        ("Rank 2 on b", "CPUs 0-1", "Waited for a CPU: 0.0%")]
    growing, steady = browser.tip(*browser.point("#memory", 200 * MS / LONGEST, 60))[1:3]
    assert growing in [f"Rank 2: {size} MB" for size in range(298, 303)]
    assert steady == "Rank 0: 100 MB"


@pytest.mark.parametrize("flags", [[], ["--weak"]])
def test_scaling(browser, address, runs, veritrace, flags):
    browser.open(address, tab="scaling", weak=len(flags))
    columns = ["speedup", "efficiency", "computation", "load_balance", "serialisation", "transfer"]
    rows = veritrace.csv("compare", *runs, *flags)
    assert [row[1:] for row in browser.rows("#runs tr")] == [
        pytest.approx((row["ranks"], ns(row["seconds"]), *map(row.get, columns)), abs=1e-6)
        for row in rows]
    assert [row[:3] for row in browser.rows("#scaling-paths tr")] == [
        (row["function"], row["routine"], ns(row["lost_s"]))
        for row in veritrace.csv("compare", *runs, *flags, "--view", "paths")]
    box = browser.box("#speedup canvas")
    assert browser.tip(box["right"] - 30, box["y"] + 50)[1:] == [
        f"Speed-up: {rows[-1]['speedup']:.2f}", f"Ideal: {1 if flags else 4:.2f}"]


def test_a_region_can_name_the_steps(browser, show):
    with show(traces.solver(), "--region", "jacobi") as address:
        browser.open(address, tab="iterations")
        assert browser.text("#steps .note").startswith("1 step, one for each jacobi")
        browser.click_on("Step 0", 0.4, "#overview")
        assert browser.interval() == (30 * MS, 45 * MS)


def test_of_many_steps_the_longest_stay(browser):
    with reported(traces.application(2, steps=1500)) as address:
        browser.open(address, tab="iterations")
    assert browser.flags()["steps"] == ["Thinned"]
    assert browser.rows("#step-list tr")[0][::4] == ("Step 23", 1)
    assert browser.rows("#step-list tr")[0][1] == 57 * MS
