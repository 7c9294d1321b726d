from contextlib import contextmanager

import pytest

from viewer.browser import Browser, reported, serving


@pytest.fixture(scope="session")
def browser():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def firefox():
    browser = Browser("firefox")
    yield browser
    browser.close()


@contextmanager
def served(*arguments):
    with serving(*arguments) as server:
        yield server.address


@pytest.fixture(scope="module", params=["view", "report"])
def show(request):
    """`with show(trace) as address`, once for each command."""
    return served if request.param == "view" else reported
