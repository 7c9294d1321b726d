"""How the question reaches the job, and what the job gets to notice of it."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from status.stalls import HELD_UP, stack, stalled, under_one_mpi, verdict


def start_asking(veritrace, trace):
    return subprocess.Popen([veritrace.path, "status", trace], text=True, stdout=subprocess.PIPE,
                            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))


def questions():
    return [name for name in os.listdir() if name.endswith(".question")]


@under_one_mpi(1)
def test_a_folder_without_locks_and_mappings_and_a_trace_with_other_names(mpi, veritrace,
                                                                          tmp_path_factory):
    shim = mpi.compile("tests/collector/programs/limited_folder.c", shared=True)
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    with stalled(mpi, "sleep", ranks=2, wait=0, preload=["VT", shim],
                 env={"LACKS": "locks mmap", "TMPDIR": elsewhere, "UCX_MEM_EVENTS": "no"}) as job:
        Path("stall.stf").rename("other.stf")
        (elsewhere / "link.stf").symlink_to(Path("other.stf").resolve())
        askers = [start_asking(veritrace, trace) for trace in ("other.stf", elsewhere / "link.stf")]
        for asker in askers:
            text = asker.communicate(timeout=60)[0]
            assert re.search(r"^1 +computing .* asleep at stall.c:\d+ in main > compute > nap$",
                             text, re.M), text
        Path("end").touch()
        assert "WARNING" not in job.wait(check=True).stderr
    assert list(Path().glob(".*")) == []


@under_one_mpi(0)
def test_an_interrupted_question_and_a_truncated_live_file_do_no_harm(mpi, veritrace):
    with stalled(mpi, "sleep", ranks=2, wait=0, env={"VT_LOGFILE_FORMAT": "SINGLESTF"}) as job:
        with start_asking(veritrace, "stall.single.stf") as asker:
            job.wait_until(lambda: questions() or asker.poll() is not None)
            asker.send_signal(signal.SIGINT)
        assert questions() == []
        text = verdict(veritrace, HELD_UP, trace="stall.single.stf")
        assert stack(text) == ["nap", "compute", "main"], text
        [live] = Path().glob("*.live.*")
        os.truncate(live, 0)
        time.sleep(0.6)
        Path("end").touch()
        assert "interrupted" not in job.wait(check=True).stdout
    assert list(Path().glob(".*")) == []


@under_one_mpi(1)
@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root to become another user")
def test_only_who_may_write_the_folder_can_ask(mpi, veritrace, tmp_path):
    def as_nobody():
        os.setuid(65534)
    with stalled(mpi, "sleep", ranks=2, wait=0.3):
        tmp_path.chmod(0o755)
        # The user may not search the folders above the program and the trace.
        with open(veritrace.path, "rb") as program:
            result = subprocess.run([f"/proc/self/fd/{program.fileno()}", "status", "stall.stf"],
                                    pass_fds=[program.fileno()], preexec_fn=as_nobody, text=True,
                                    capture_output=True, timeout=60)
        time.sleep(0.8)
    assert "the job cannot be asked" in result.stderr and "Permission denied" in result.stderr
    assert re.search(r"^0 +in_mpi .* 1 +in MPI_Waitall", result.stdout, re.M), result.stdout
    assert "STATUS" not in subprocess.check_output(
        [veritrace.path.with_name("xstftool"), "stall.stf"], text=True, stderr=subprocess.DEVNULL)
