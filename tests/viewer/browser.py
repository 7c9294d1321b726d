"""The page in Chromium, through Playwright, and the server that it may come from."""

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
GUTTER, MARGIN = 132, 14  # of viewer/web/axis.js
SETTLE = """(async () => {
    const deadline = performance.now() + 60000;
    for (let calm = 0; calm < 2 && performance.now() < deadline;) {
        await new Promise(requestAnimationFrame);
        calm = document.body.ariaBusy === "false" ? calm + 1 : 0;
    }
    return performance.now() < deadline;
})()"""


class Browser:
    def __init__(self):
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        if not (chromium and shutil.which("node") and (MODULES / "playwright-core").exists()):
            pytest.skip("needs Chromium, Node.js and Playwright: run scripts/setup test")
        self.driver = subprocess.Popen(
            ["node", Path(__file__).with_name("driver.cjs"), chromium], text=True,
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
        self.call("page.goto", "about:blank")
        self.do("page.goto", f"{address}#{urllib.parse.urlencode(view)}")

    def click(self, selector):
        self.do("page.click", selector)

    def press(self, key):
        self.do("page.keyboard.press", key)

    def enter(self, selector, text):
        self.call("page.fill", selector, text)
        self.press("Enter")

    def text(self, selector):
        return self.call("page.innerText", selector)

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
