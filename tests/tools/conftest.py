"""Jobs that the tests of stftool and of the exports share. Tests must not change their files."""

import pytest

from tools.samples import run_mixed


@pytest.fixture(scope="session")
def mixed(mpi, tmp_path_factory):
    """The trace of programs/mixed.c, in two data files."""
    return run_mixed(mpi, tmp_path_factory.mktemp("mixed"), STF_PROCS_PER_FILE=2).trace


@pytest.fixture(scope="session")
def died(mpi, tmp_path_factory):
    """An ASCII trace, t.stf, of a run that was killed."""
    return run_mixed(mpi, tmp_path_factory.mktemp("died"), "die", LOGFILE_NAME="t.stf",
                     LOGFILE_FORMAT="ASCII").trace
