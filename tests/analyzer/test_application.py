"""Routine, step and machine in the traces of real jobs, and names after the run."""

import functools
import http.server
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from scale.hosts import simulated_hosts

SOURCE = Path(__file__).with_name("application.c")
MACHINE_FINDINGS = {"shared_core", "slow_host", "memory_growth"}


def line_of(marker):
    lines = SOURCE.read_text().splitlines()
    return 1 + next(i for i, line in enumerate(lines) if line.endswith(f"/* {marker} */"))


def findings(veritrace, *words):
    rows = veritrace.csv("summary", *words)
    return {row["name"]: row for row in reversed(rows) if row["section"] == "finding"}


@pytest.fixture(scope="module")
def stripped(mpi, tmp_path_factory):
    """The trace of a stripped program, and a folder with its debug file."""
    job, symbols = tmp_path_factory.mktemp("job"), tmp_path_factory.mktemp("symbols")
    whole = mpi.compile("tests/analyzer/application.c", flags=["-Wl,--build-id"])
    (symbols / "deep").mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", whole, symbols / "deep/any.dbg"], check=True)
    subprocess.run(["strip", "-o", job / "app", whole], check=True)
    result = mpi.run(job / "app", args=["late"], preload="VT", env={"VT_SAMPLE": "on"}, cwd=job)
    return result.trace, symbols


def routine(veritrace, trace, *flags, **options):
    rows = veritrace.csv("waits", trace, *flags, **options)
    return max(rows, key=lambda row: row["max_s"])["routine"]


def test_routine_step_and_rank(veritrace, stripped):
    trace, symbols = stripped
    found = findings(veritrace, trace, "--debug-dir", symbols)
    wait = found["wait_at_nxn"]
    assert wait["location"].endswith(f"application.c:{line_of('react')}")
    assert re.search(r"main \(.*\) > react \(.*\) > global_sum \(.*\) > "
                     rf"reduce \(application.c:{line_of('reduce')}\)$", wait["path"])
    assert re.match(r"In step 13, at .*(chemistry|react).* on rank 1 kept 1 rank", wait["detail"])
    if len(os.sched_getaffinity(0)) > 1:
        assert not MACHINE_FINDINGS & set(found)
    steps = veritrace.csv("iterations", trace)
    worst = max(steps, key=lambda step: step["seconds"])
    assert (len(steps), worst["iteration"], worst["slowest_rank"]) == (30, 13, 1)


def test_samples_have_paths(veritrace, stripped):
    trace, symbols = stripped
    if "lacks the PC samples" in veritrace("summary", trace).stdout:
        pytest.skip("perf events are not allowed here")
    rows = veritrace.csv("functions", trace, "--view=tree", "--ranks=1", "--debug-dir", symbols)
    names = [(row["depth"], row["function"]) for row in rows]
    assert names.index((0, "main")) < names.index((1, "react")) < names.index((2, "chemistry"))
    assert 0.1 < rows[names.index((2, "chemistry"))]["self_s"] < 0.5
    assert re.search(r"chemistry \(application.c:\d+\) on rank 1 kept",
                     findings(veritrace, trace, "--debug-dir", symbols)["wait_at_nxn"]["detail"])
    hot = veritrace.csv("samples", trace, "--user-code", "--debug-dir", symbols)
    assert hot[0]["function"] == "chemistry"


def test_names_never_come_from_another_build(mpi, veritrace, stripped):
    trace, symbols = stripped
    assert "app is stripped" in veritrace("summary", trace).stdout
    other = mpi.compile("application.c", flags=["-Wl,--build-id=0x0123456789abcdef"])
    Path("other").mkdir()
    for name in (trace.parent / "app.debug", "other/app.debug"):
        shutil.copy(other, name)
    assert routine(veritrace, trace, "--debug-dir=other").startswith("app+0x")
    assert "no debug file in other" in veritrace("waits", trace, "--debug-dir=other").stderr
    shutil.copy(symbols / "deep/any.dbg", trace.parent / "app.debug")
    assert routine(veritrace, trace) == f"react (application.c:{line_of('react')})"
    (trace.parent / "app.debug").unlink()
    result = veritrace("waits", trace, "--debug-dir=absent", check=False)
    assert result.returncode == 1 and "cannot read absent" in result.stderr


def test_names_from_debuginfod(veritrace, stripped, tmp_path):
    trace, symbols = stripped
    if "libdebuginfod" not in subprocess.getoutput("/sbin/ldconfig -p"):
        pytest.skip("needs libdebuginfod")
    notes = subprocess.check_output(["readelf", "-n", trace.parent / "app"], text=True)
    folder = tmp_path / "buildid" / re.search(r"Build ID: (\w+)", notes)[1]
    folder.mkdir(parents=True)
    shutil.copy(symbols / "deep/any.dbg", folder / "debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            name = routine(veritrace, trace, env={
                "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
                "DEBUGINFOD_CACHE_PATH": tmp_path / "cache"})
        finally:
            server.shutdown()
    assert name == f"react (application.c:{line_of('react')})"


def test_a_shared_core_and_a_leak(mpi, veritrace):
    result = mpi.run(mpi.compile("application.c", flags=["-Wl,--build-id"]), args=["crowd"],
                     preload="VT")
    found = findings(veritrace, result.trace)
    flag = "mpirun --bind-to core" if mpi.name == "openmpi" else "mpiexec -bind-to core"
    assert "ranks 0-1 share CPU" in found["shared_core"]["detail"]
    assert flag in found["shared_core"]["detail"] or os.cpu_count() == 1
    leak = re.match(r"The memory of rank 1 kept growing, by \S+ MB/s \((\S+) MB a step\)",
                    found["memory_growth"]["detail"])
    assert 1.5 < float(leak[1]) < 6 and "It grew on" not in found["memory_growth"]["detail"]


def test_a_slow_host(mpi, veritrace, tmp_path):
    program = mpi.compile("application.c", flags=["-Wl,--build-id"])
    with simulated_hosts(2, tmp_path) as hosts:
        result = mpi.run(program, ranks=4, args=["host"], preload="VT", **hosts.options(mpi))
    assert findings(veritrace, result.trace)["slow_host"]["detail"].startswith(
        "Every rank on host2 took")


def test_the_last_size_of_a_killed_rank(mpi, veritrace):
    result = mpi.run(mpi.compile("application.c", flags=["-Wl,--build-id"]), ranks=1,
                     args=["killed"], preload="VT", check=False)
    size = re.search(r"rank 0 had (\d+) MB of resident", veritrace("summary", result.trace).stdout)
    assert int(size[1]) >= 150
