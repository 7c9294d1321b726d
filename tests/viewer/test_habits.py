"""Moving through a trace with the mouse and the keys."""

import struct
from pathlib import Path

import pytest

from analyzer.planted import MS
from viewer import traces
from viewer.browser import reported, serving


@pytest.fixture(scope="module")
def trace():
    return traces.solver()


@pytest.fixture(scope="module")
def address(trace):
    with reported(trace) as address:
        yield address


def milliseconds(start, end):
    return pytest.approx((start * MS, end * MS), abs=0.2 * MS)


def test_drag_wheel_keys_and_the_zoom_stack(browser, address):
    browser.open(address, tab="timeline")
    browser.call("page.mouse.move", *browser.point("#timeline", 0.2, 50))
    browser.call("page.mouse.down")
    browser.call("page.mouse.move", *browser.point("#timeline", 0.6, 50))
    browser.do("page.mouse.up")
    assert browser.interval() == milliseconds(20, 60)
    browser.call("page.mouse.move", *browser.point("#timeline", 0.5, 50))
    for key, expected in [("w", (24, 56)), ("d", (27.2, 59.2)), ("a", (24, 56)), ("s", (20, 60))]:
        browser.press(key)
        assert browser.interval() == milliseconds(*expected)

    browser.press("0")
    browser.do("page.mouse.wheel", 0, -277)
    assert browser.interval() == milliseconds(25, 75)
    browser.press("b")
    assert browser.interval() is None
    browser.click("#back")
    assert browser.interval() == milliseconds(20, 60)
    browser.click("#forward")
    assert browser.interval() is None


def test_the_url_keeps_the_view(browser, address):
    browser.open(address, tab="timeline")
    browser.enter("#end", "50ms")
    browser.enter("#ranks", "1")
    browser.do("page.mouse.click", *browser.point("#timeline", 0.6, 85))
    details = browser.details()
    assert (details["title"], details["Where"], details["Start"]) == ("compute", "Rank 1", 25 * MS)
    browser.do("page.reload")
    assert browser.details() == details
    assert browser.text("#length") == "50 ms"
    assert browser.call("page.inputValue", "#ranks") == "1"


def test_wrong_input_is_named(browser, address):
    browser.open(address, start="x", end="-5", ranks="?", pick="9_9", tab="none", rows="?")
    assert browser.text("#length") == "100 ms"
    for field, text, message in [("#ranks", "a", "list such as"),
                                 ("#end", "soon", "a time such as"),
                                 ("#search", "nobody", "No call or range")]:
        browser.enter(field, text)
        assert message in browser.text("#error")


def test_search_goes_from_call_to_call_and_wraps(browser, show, trace):
    with show(trace) as address:
        browser.open(address)
        starts = []
        for _ in range(5):
            browser.enter("#search", "mpi_recv")
            starts.append(browser.details()["Start"] / MS)
    assert starts == [4, 29, 54, 79, 4]


@pytest.mark.parametrize("tag", ["recv", "funcfilter(fg(MPI_Recv))"])
def test_tagging_dims_the_rest(browser, trace, tag):
    def colours():
        return [browser.colour("#timeline", *browser.point("#timeline", 0.3, y)) for y in (32, 85)]

    with serving(trace) as server:
        browser.open(server.address, tab="timeline", start=25 * MS, end=50 * MS)
        step, receive = colours()
        browser.enter("#tag", tag)
        assert colours()[1] == receive
        assert sum(colours()[0]) > sum(step)


def test_dark_and_png(browser, address):
    browser.open(address, tab="timeline")
    browser.click("#theme")
    assert browser.view()["theme"] == "dark"
    saved = Path("saved.png").resolve()
    browser.enter("#ranks", "0-1")
    browser.call("page.evaluate", """new MutationObserver(([{addedNodes}]) => {
        window.caption = addedNodes[0].textContent;
    }).observe(document.querySelector("#charts"), {childList: true})""")
    assert browser.call("download", "#save", str(saved)) == "solver-timeline.png"
    assert browser.call("page.evaluate", "caption") == (
        "solver.stfapp · 3 ranks on 2 hosts · 100 ms · 0.00 ms to 100.00 ms · only ranks 0-1")
    box = browser.box("#charts")
    width, height = struct.unpack(">II", saved.read_bytes()[16:24])
    assert width == pytest.approx(2 * box["width"], abs=2)
    assert 20 < height / 2 - box["height"] < 60  # the caption
    assert saved.stat().st_size > 60_000
