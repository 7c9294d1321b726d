"""The manual's links lead somewhere."""

import re

from harness import ROOT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md"), ROOT / "bench/README.md",
         ROOT / "mpi-examples/README.md"]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)$", prose(page), re.M)}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links():
    links = [(page, link) for page in PAGES
             for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]
    assert len(links) > 100
    assert [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)] == []
