"""PAPI's counters, the operating system's, and `veritrace counters`."""

import mmap
import re
from pathlib import Path

import pytest

from harness import PREFIX

FAULTS = "perf::PAGE-FAULTS"
CLOCK = "perf::TASK-CLOCK"
NODE_COUNTERS = {"cpu_idle", "cpu_sys", "cpu_usr", "disk_io", "net_io", "mem_node"}
PROCESS_COUNTERS = {"mem_rss", "mem_peak", "mem_virtual"}
# Pages that the program and MPI touch besides those that the test asks for.
SLACK = 900


def warnings(result):
    return re.findall(r"VeriTrace WARNING: (.*)", result.stderr)


def require_papi():
    if b"libpapi.so" not in (PREFIX / "lib/libVTcore.so").read_bytes():
        pytest.skip("built without PAPI")


@pytest.fixture(scope="module")
def work(mpi):
    return mpi.compile("programs/work.c", flags=["-pthread"])


@pytest.fixture(scope="module")
def papi_job(mpi, work, tmp_path_factory):
    require_papi()
    rules = (f"{FAULTS} on {CLOCK} on perf::CPU-MIGRATIONS on perf::CPU-MIGRATIONS off "
             "PAPI_NO_SUCH on perf::NO-SUCH on cpu_idel on")
    result = mpi.run(work, preload="VT", env={"VT_COUNTER": rules},
                     cwd=tmp_path_factory.mktemp("papi"))
    if refused := [line for line in warnings(result) if FAULTS in line]:
        pytest.skip(f"this machine lets PAPI count nothing: {refused[0]}")
    return result


def test_each_event_that_cannot_be_counted_gives_one_warning(papi_job):
    unknown, native, misspelt = warnings(papi_job)
    assert re.match("cannot count PAPI_NO_SUCH: (Event does not exist|Not supported)", unknown)
    assert re.match("cannot count perf::NO-SUCH: (Event does not exist|Not supported)", native)
    assert misspelt.startswith("COUNTER cpu_idel: this rank defined no such counter")


def test_counters_by_rank(papi_job, veritrace):
    rows = veritrace.csv("counters", papi_job.trace)
    assert [(row["rank"], row["counter"]) for row in rows] == [
        (0, FAULTS), (0, CLOCK), (1, FAULTS), (1, CLOCK)]
    calls = sum(row["calls"] for row in veritrace.csv("functions", papi_job.trace, "--ranks", 0)
                if row["class"] == "MPI")
    polls, ended_threads = 1, 2
    assert {row["samples"] for row in rows} == {2 * calls - polls + ended_threads}
    assert all(0 <= row["min"] < row["last"] == row["max"] < row["total"] for row in rows)
    assert veritrace("verify", papi_job.trace).returncode == 0


def test_each_thread_counts_for_itself(papi_job, veritrace):
    rows = veritrace.csv("counters", papi_job.trace, "--by-thread", "--ranks", 1)
    main, others = [row for row in rows if row["counter"] == FAULTS]
    assert main["total"] >= 8000
    assert 2000 <= others["max"] < 2000 + SLACK
    assert 4000 <= others["total"] < 4000 + SLACK


def test_totals_by_function(papi_job, veritrace):
    rows = veritrace.csv("counters", papi_job.trace, "--by-function", "--ranks", 0)
    own = {row["function"]: row["self"] for row in rows if row["counter"] == FAULTS}
    assert 3000 <= own["MPI_Reduce_local"] < 3000 + SLACK
    assert 9000 <= own["User_Code"] < 9000 + SLACK
    assert "MPI_Test" not in own
    assert sum(own.values()) == veritrace.csv("counters", papi_job.trace)[0]["total"]


def test_events_lists_the_samples(papi_job, veritrace):
    rows = veritrace.csv("events", papi_job.trace, "--ranks", 0)
    values = [row["value"] for row in rows if row["object"] == FAULTS]
    summary = veritrace.csv("counters", papi_job.trace)[0]
    assert (len(values), values[-1]) == (summary["samples"], summary["last"])


def test_a_program_that_uses_papi_keeps_it(mpi, papi_job):
    program = mpi.compile("programs/own_papi.c", flags=["-lpapi"])
    result = mpi.run(program, preload="VT", env={"VT_COUNTER": f"{CLOCK} on"})
    assert result.stdout == "start: 0\n" * 2
    assert warnings(result) == [f"cannot count {CLOCK}: the program uses PAPI itself"]


@pytest.fixture(scope="module")
def os_job(mpi, work, tmp_path_factory):
    return mpi.run(work, args=[300], preload="VT", cwd=tmp_path_factory.mktemp("os"),
                   env={"VT_COUNTER": "OS:* on", "VT_OS_COUNTER_DELAY": "20l"})


def test_node_counters_are_sampled_once_per_node(os_job, veritrace):
    assert warnings(os_job) == []
    rows = veritrace.csv("counters", os_job.trace)
    assert {(row["rank"], row["counter"], row["target"]) for row in rows} == (
        {(0, name, "node") for name in NODE_COUNTERS}
        | {(rank, name, "process") for name in PROCESS_COUNTERS for rank in (0, 1)})
    assert all(row["samples"] >= 3 for row in rows if row["counter"] in PROCESS_COUNTERS)


def test_os_counters_have_true_values(os_job, veritrace):
    rows = {row["counter"]: row for row in veritrace.csv("counters", os_job.trace, "--ranks", 0)}
    shares = [rows[name] for name in ("cpu_idle", "cpu_sys", "cpu_usr")]
    assert all(0 <= row["min"] <= row["max"] <= 100 for row in shares)
    assert rows["cpu_sys"]["max"] + rows["cpu_usr"]["max"] > 0
    touched = 12000 * mmap.PAGESIZE // 1024
    assert touched <= rows["mem_rss"]["max"] <= rows["mem_virtual"]["max"]
    assert touched <= rows["mem_peak"]["last"]
    installed = int(Path("/proc/meminfo").read_text().split()[1])
    assert touched <= rows["mem_node"]["max"] < installed


def test_the_samples_are_no_thread_of_the_program(os_job, veritrace):
    rows = veritrace.csv("functions", os_job.trace, "--ranks", 0)
    assert [row["calls"] for row in rows if row["function"] == "User_Code"] == [2]
    assert veritrace.csv("counters", os_job.trace, "--by-function") == []
