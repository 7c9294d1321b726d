"""A running command with its whole process tree, and what it left behind."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

TIMEOUT_SECONDS = 120
RANK_VARIABLES = (b"OMPI_COMM_WORLD_RANK", b"PMI_RANK")

# When a rank dies while another is in MPI_Finalize, the mpiexec of Open MPI 4.1 at times hangs or
# crashes after its last words, with or without VeriTrace. These words give the job's status.
LAST_WORDS = re.compile(r"detected that one or more processes exited.*?Exit code: +(\d+)"
                        r"|noticed that process rank [^\n]* exited on signal (\d+)", re.DOTALL)
LAUNCHER_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Result:
    command: list
    folder: Path
    returncode: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def trace(self):
        """The one trace in the folder where the command ran, apart from those of earlier runs."""
        traces = [file for file in self.folder.glob("*.stf") if ".old-" not in file.name]
        assert len(traces) == 1, f"expected one trace, found {traces}\n{self}"
        return traces[0]

    def __str__(self):
        return (f"$ {shlex.join(self.command)}\nin {self.folder}, status {self.returncode}\n"
                f"--- stdout\n{self.stdout[-8000:]}--- stderr\n{self.stderr[-8000:]}")


def descendants(root):
    """The process ids below `root`, parents before their children."""
    children = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(pid))
    found = [root]
    for pid in found:
        found.extend(children.get(pid, []))
    return found[1:]


def rank_of(pid):
    with contextlib.suppress(OSError):
        for setting in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
            name, _, value = setting.partition(b"=")
            if name in RANK_VARIABLES:
                return int(value)
    return None


def contents(file):
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


class Job:
    """Starts `command`. Use it in a `with` statement, which kills whatever is left of it.

    Set `dies_in_finalize` only if a rank dies while another can be in MPI_Finalize. A launcher that
    hangs or crashes after its LAST_WORDS then counts as having ended with their status.
    """

    def __init__(self, command, *, env, cwd=None, timeout=TIMEOUT_SECONDS, stdin="",
                 dies_in_finalize=False):
        self.command = [str(word) for word in command]
        self.folder = Path(cwd or ".").resolve()
        self.cleanup = contextlib.ExitStack()
        self._dies_in_finalize = dies_in_finalize
        self._next_look = time.monotonic() + LAUNCHER_PATIENCE_SECONDS
        self._has_had_last_words = False
        self._deadline = time.monotonic() + timeout
        # Files, not pipes: a stray child that holds a pipe open would block the reader.
        given, self._stdout, self._stderr = (
            self.cleanup.enter_context(tempfile.TemporaryFile("a+b")) for _ in range(3))
        given.write(stdin.encode())
        given.seek(0)
        self.process = subprocess.Popen(self.command, cwd=self.folder, env=env, stdin=given,
                                        stdout=self._stdout, stderr=self._stderr)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.cleanup.close()

    def so_far(self):
        status = self.process.poll()
        stderr = contents(self._stderr)
        was_killed = status is not None and status < 0
        if self._dies_in_finalize and was_killed and (words := LAST_WORDS.search(stderr)):
            status = int(words[1]) if words[1] else 128 + int(words[2])
        return Result(self.command, self.folder, status, contents(self._stdout), stderr)

    def _has_ended(self):
        if self._dies_in_finalize and time.monotonic() > self._next_look:
            self._next_look = time.monotonic() + LAUNCHER_PATIENCE_SECONDS
            if self._has_had_last_words and not self.rank_pids():
                self.kill()
            self._has_had_last_words = bool(LAST_WORDS.search(contents(self._stderr)))
        return self.process.poll() is not None

    def wait(self, check=False):
        """The job's Result. With `check`, a status other than 0 fails the test."""
        self.wait_until(self._has_ended, "the job to end")
        result = self.so_far()
        if check and result.returncode != 0:
            pytest.fail(f"the command failed\n{result}")
        return result

    def wait_until(self, condition, what="a condition"):
        """Fails the test if the job ends or runs out of time before `condition()` is true."""
        while True:
            over = self.process.poll() is not None or time.monotonic() > self._deadline
            if condition():
                return
            if over:
                result = self.so_far()
                self.kill()
                pytest.fail(f"gave up waiting for {what}\n{result}")
            time.sleep(0.005)

    def wait_for_output(self, text, count=1):
        self.wait_until(lambda: self.so_far().output.count(text) >= count, repr(text))

    def rank_pids(self):
        """Maps each running rank to its process id."""
        pids = {}
        for pid in descendants(self.process.pid):
            pids.setdefault(rank_of(pid), pid)
        pids.pop(None, None)
        return pids

    def signal_ranks(self, number, ranks=None):
        pids = self.rank_pids()
        for rank in pids if ranks is None else ranks:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pids[rank], number)

    def kill(self):
        """Sends SIGKILL to the launcher and everything below it. All are stopped first and die
        before their parents, so that none gets to handle the SIGTERM or SIGHUP of another's death.
        """
        if self.process.poll() is None:
            pids = [self.process.pid, *descendants(self.process.pid)]
            for number, order in (signal.SIGSTOP, pids), (signal.SIGKILL, pids[::-1]):
                for pid in order:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, number)
            self.process.wait()


def run(command, *, check=True, **options):
    with Job(command, **options) as job:
        return job.wait(check)
