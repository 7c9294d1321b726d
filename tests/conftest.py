"""The fixtures that every end-to-end test can use. See CONTRIBUTING.md."""

import os

import pytest

from harness import Mpi, Veritrace
from harness.mpi import find_mpis


@pytest.fixture(scope="session", params=find_mpis())
def mpi(request, tmp_path_factory):
    run_folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run_folder = run_folder.parent
    return Mpi(request.param, run_folder / "compiled")


@pytest.fixture(scope="session")
def veritrace():
    return Veritrace()


@pytest.fixture(scope="module", autouse=True)
def work_in_a_module_folder(tmp_path_factory):
    """Keeps the jobs of module-scoped fixtures out of the source tree."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("module"))
        yield


@pytest.fixture(autouse=True)
def work_in_the_test_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
