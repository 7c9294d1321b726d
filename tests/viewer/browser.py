"""The page in Chromium or Firefox, through Playwright, and the server that it may come from."""

import itertools
import json
import os
import re
import shutil
import subprocess
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import ROOT, Veritrace
from harness.paths import environment

MODULES = ROOT / "build/deps/node/node_modules"
PROGRAMS = dict(chromium=["chromium", "chromium-browser"], firefox=["firefox-esr", "firefox"])
GUTTER, MARGIN = 132, 14  # of viewer/web/axis.js
OPENINGS = itertools.count()
SETTLE = """(async () => {
    const deadline = performance.now() + 60000;
    for (let calm = 0; calm < 2 && performance.now() < deadline;) {
        await new Promise(requestAnimationFrame);
        calm = document.body.ariaBusy === "false" ? calm + 1 : 0;
    }
    return performance.now() < deadline;
})()"""


class Browser:
    def __init__(self, kind="chromium"):
        program = next(filter(None, map(shutil.which, PROGRAMS[kind])), None)
        if not (program and shutil.which("node") and (MODULES / "playwright-core").exists()):
            pytest.skip(f"needs {kind}, Node.js and Playwright: run scripts/setup test")
        self.driver = subprocess.Popen(
            ["node", Path(__file__).with_name("driver.cjs"), kind, program], text=True,
            env=os.environ | {"NODE_PATH": str(MODULES)},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def close(self):
        self.driver.communicate(timeout=60)

    def call(self, method, *arguments):
        """Calls a method of Playwright's, such as "page.mouse.wheel"."""
        print(json.dumps([method, *arguments]), file=self.driver.stdin, flush=True)
        reply = json.loads(self.driver.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply["value"]

    def do(self, method, *arguments):
        """The same, and waits until the page has drawn all that it asked for."""
        self.call(method, *arguments)
        assert self.call("page.evaluate", SETTLE), "the page stays busy"
        assert self.call("take", "errors") == []

    def open(self, address, **view):
        """A new query makes the page load anew, at less cost than a visit to a blank one."""
        self.do("page.goto", f"{address}?{next(OPENINGS)}#{urllib.parse.urlencode(view)}")

    def click(self, selector):
        self.do("page.click", selector)

    def press(self, key):
        self.do("page.keyboard.press", key)

    def enter(self, selector, text):
        self.call("page.fill", selector, text)
        self.press("Enter")

    def text(self, selector):
        return self.call("page.innerText", selector)

    def value(self, selector):
        return self.call("page.inputValue", selector)

    def texts(self, selector):
        return self.call("page.evaluate", f"""[...document.querySelectorAll({json.dumps(selector)})]
            .map((element) => element.textContent)""")

    def flags(self):
        """For each card of the open tab, the flags in its heading."""
        return {row[0]: row[1:] for row in self.call("page.evaluate", """
            [...document.querySelectorAll("#panel .card")].map((card) =>
                [card.id, ...[...card.querySelectorAll(".flag")].map((flag) => flag.textContent)])
            """)}

    def view(self):
        """What the URL keeps. After a gesture it is written a little later."""
        fragment = self.call("page.evaluate",
                             "new Promise((done) => setTimeout(() => done(location.hash), 150))")
        return dict(urllib.parse.parse_qsl(fragment[1:]))

    def interval(self):
        view = self.view()
        return (int(view.get("start", 0)), int(view["end"])) if "end" in view else None

    def rows(self, selector, cells="td:not(.wide)"):
        """A table's rows: the exact value of each figure, and else the text."""
        rows = self.call("page.evaluate", f"""
            [...document.querySelectorAll({json.dumps(selector)})].map((row) =>
                [...row.querySelectorAll({json.dumps(cells)})].map((cell) =>
                    cell.querySelector("data") ? Number(cell.querySelector("data").value)
                        : cell.textContent))""")
        return [tuple(row) for row in rows if row]

    def details(self):
        facts = [cell for row in self.rows("#details dl", "dt, dd") for cell in row]
        return dict(zip(facts[::2], facts[1::2]), title=self.text("#details h2"))

    def scroll_to(self, selector):
        """The page hears of it in the next frame, and then hides the tooltip."""
        self.call("page.evaluate", f"""{{ document.querySelector('{selector}').scrollIntoView();
            new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))) }}""")

    def box(self, selector):
        return self.call("page.evaluate",
                         f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")

    def point(self, chart, fraction, y):
        """The place at this fraction of a timeline's interval, `y` pixels down its canvas."""
        box = self.box(f"{chart} canvas")
        return box["x"] + GUTTER + fraction * (box["width"] - GUTTER - MARGIN), box["y"] + y

    def tip(self, x, y):
        self.call("page.mouse.move", x, y)
        return self.call("page.evaluate", """document.querySelector("#tip").hidden ? [] :
            [...document.querySelectorAll("#tip div")].map((line) => line.textContent)""")

    def column(self, chart, fraction):
        """The tooltips down a chart, in order and each once, with the place of each."""
        x, top = self.point(chart, fraction, 0)
        found = self.call("page.evaluate", f"""{{
            const canvas = document.querySelector("{chart} canvas");
            Array.from({{length: canvas.clientHeight >> 1}}, (_, i) => {{
                const clientY = {top} + 2 * i;
                canvas.dispatchEvent(new MouseEvent("mousemove", {{clientX: {x}, clientY}}));
                return [clientY, ...document.querySelectorAll("#tip:not([hidden]) div")]
                    .map((line) => line.textContent ?? line);
            }}) }}""")
        heights = {}
        for y, *tip in found:
            heights.setdefault(tuple(tip), []).append(y)
        return {tip: (x, ys[len(ys) // 2]) for tip, ys in heights.items() if tip}

    def click_on(self, title, fraction, chart="#timeline"):
        """Clicks the first thing, down a chart, whose tooltip starts so."""
        self.do("page.mouse.click", *next(place for tip, place in
                                          self.column(chart, fraction).items()
                                          if tip[0].startswith(title)))

    def colour(self, chart, x, y):
        return self.call("page.evaluate", f"""{{
            const canvas = document.querySelector("{chart} canvas");
            const box = canvas.getBoundingClientRect();
            [...canvas.getContext("2d").getImageData({x} - box.x, {y} - box.y, 1, 1).data] }}""")


class Server:
    def __init__(self, process):
        self.process = process
        self.greeting = "".join(process.stdout.readline() for _ in range(4))
        found = re.search(r"http://127\.0\.0\.1:(\d+)/\w+/", self.greeting)
        assert found, self.greeting
        self.address, self.port = found[0], int(found[1])

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.parse.urljoin(self.address, path), timeout=120) as response:
            return response.read()

    def ask(self, name, **parameters):
        return json.loads(self.get(f"{name}?{urllib.parse.urlencode(parameters)}"))


@contextmanager
def serving(*arguments):
    if "libmicrohttpd: yes" not in Veritrace()("--version").stdout:
        pytest.skip("this build lacks libmicrohttpd")
    with subprocess.Popen([Veritrace.path, "view", *map(str, arguments)], env=environment(),
                          text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
    assert process.returncode == 0


@contextmanager
def reported(*arguments):
    Veritrace()("report", *arguments, "-o", "report.html")
    yield Path("report.html").resolve().as_uri()
