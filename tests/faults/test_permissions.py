"""Files for the user follow the umask; temporary ones are the user's alone, whatever it is."""

import os
import re
from pathlib import Path

import pytest

from faults import victim


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


@pytest.mark.parametrize("mask", [0o077, 0o002], ids=oct)
def test_outputs_follow_the_umask(mpi, veritrace, umask, mask):
    program = victim.program(mpi)
    umask(mask)
    mpi.run(program, args=[10**9, "loop", 5000, 0], preload="VT", check=False,
            env={"VT_LOGFILE_PREFIX": "out"})
    trace = "out/victim.stf"
    veritrace("report", trace, "-o", "out/report.html")
    veritrace("export", trace, "--to", "perfetto", "-o", "out/trace.pftrace")
    veritrace("export", trace, "--to", "otf2", "-o", "out/otf2")
    veritrace("merge", trace, trace, "-o", "out/merged.stf")
    made = [Path("out"), *Path("out").rglob("*")]
    assert any(".live." in file.name for file in made)
    assert {str(file): oct(file.stat().st_mode & 0o777) for file in made} == {
        str(file): oct((0o777 if file.is_dir() else 0o666) & ~mask) for file in made}


def test_temporary_files_are_private(mpi, veritrace, umask):
    program, modes = victim.program(mpi), mpi.compile("programs/modes.c", shared=True)
    umask(0)
    Path("tmp").mkdir()
    env = {"TMPDIR": Path("tmp").resolve()}
    job = mpi.run(program, args=[1], preload=["VTmc", modes], env=env | {"VT_CHECK_TRACING": "on"})
    report = veritrace("report", job.trace, "-o", "report.html", env=env | {"LD_PRELOAD": modes})
    for result in (job, report):
        assert set(re.findall(r"temporary (\d+) \S*veritrace", result.stderr)) == {"600"}, result
    assert not list(Path("tmp").glob("*veritrace*"))
