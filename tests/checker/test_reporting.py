"""Repeats, libraries, stripped code and crashes in the reports; what the summary says is left out.
"""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from checker.reports import CHECKER, assert_clean, check, line_of, parse, tallies
from checker.scenarios import build

SOURCE = "reporting/places.c"
OVERLAP = "LOCAL:MEMORY:OVERLAP"
FAULTS = ["library_from_sixteen_callers", "own_fault_in_a_loop",
          "two_own_faults_through_the_library"]
FILES = {"VT_CHECK_JSON": "out.json", "VT_CHECK_JUNIT": "out.xml"}


@pytest.fixture(scope="module")
def program(mpi):
    library = mpi.compile("reporting/library.c", shared=True, name="libplaces.so")
    return build(mpi, SOURCE, flags=["-Wl,--no-as-needed", str(library)])


def suggested_rules(result):
    return re.findall(r"to suppress this report, add: (.*)", result.stderr)


def test_each_place_is_reported_once_and_libraries_come_last(mpi, program):
    result, reports = check(mpi, program, args=FAULTS, env=FILES)
    # Whichever rank comes first prints a report, so those of the program itself have no order.
    *own, last = [[name for name in FAULTS if report.within(name)] for report in reports]
    assert (sorted(own), last) == ([[FAULTS[1]], [FAULTS[2]], [FAULTS[2]]], [FAULTS[0]]), (
        str(result))
    assert tallies(result.stderr) == {OVERLAP: (0, 2 * (16 + 20 + 2))}
    assert re.findall(r"at (\w+) \S+ arose (\d+) times", result.stderr) == [
        ("own_fault_in_a_loop", "40"), ("library_exchange", "32")]
    assert [(report["count"], report["in_library"], report["ranks"])
            for report in json.loads(Path("out.json").read_text())["reports"]] == [
        (40, False, "0-1"), (2, False, "0-1"), (2, False, "0-1"), (32, True, "0-1")]


def read_slowly(mpi, program, size, pause):
    """Rank 0 alone prints 20 reports. Returns those of each read that has any."""
    os.mkfifo("stderr")
    script = '[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 0 ] && exec "$@" 2>stderr; exec "$1"'
    reads = []
    with mpi.start(["sh", "-c", script, "sh", program], args=[FAULTS[1]], preload=CHECKER,
                   env={"VT_CHECK_SUPPRESSION_LIMIT": 0}) as job:
        with open("stderr", "rb", buffering=0) as pipe:
            while text := pipe.read(size).decode():
                reads.append(parse(text))
                time.sleep(pause)
        job.wait(check=True)
    return [read for read in reads if read]


def test_a_launcher_that_lags_reads_one_whole_report_at_a_time(mpi, program):
    reads = read_slowly(mpi, program, size=4096, pause=0.01)
    assert [[len(report.calls) for report in read] for read in reads] == [[2]] * 20


def test_a_reader_that_is_slow_does_not_hold_up_every_report(mpi, program):
    reads = read_slowly(mpi, program, size=1 << 16, pause=0.2)
    assert len(reads) < sum(map(len, reads)) == 20


def test_a_job_that_the_launcher_ends_prints_what_was_held_back(mpi, program):
    if mpi.launches_with_prrte:
        pytest.skip("this launcher passes on no output once it is ending a job")
    with mpi.start(program, args=[FAULTS[0], "hang"], preload=CHECKER,
                   launcher_env={"OMPI_MCA_odls_base_sigkill_timeout": 1}) as job:
        job.wait_for_output("hanging", count=2)
        job.process.terminate()
        result = job.wait()
    assert [report.check for report in parse(result.stderr)] == [OVERLAP], str(result)
    assert tallies(result.stderr) == {OVERLAP: (0, 32)}, str(result)


def test_a_thread_is_not_cancelled_in_the_middle_of_a_report(mpi, program):
    result, _ = check(mpi, program, args=["cancelled_thread"], env={"THREADS": "serialized"})
    assert (result.returncode, tallies(result.stderr)) == (0, {OVERLAP: (0, 40)}), str(result)


def test_only_the_nearest_caller_tells_two_conflicts_apart(mpi, program):
    result, reports = check(mpi, program, args=["own_fault_from_three_callers"], ranks=1)
    assert [report.within("step") for report in reports] == [True, False]
    assert re.findall(r"arose (\d+) times", result.stderr) == ["40", "20"]


def test_stripped_frames_have_offsets_and_a_suppression_hides_only_its_report(mpi, program):
    stripped = shutil.copy(program, Path.cwd() / "bare")
    subprocess.run(["strip", stripped], check=True)
    result, reports = check(mpi, stripped, args=FAULTS, ranks=1,
                            env=FILES | {"VT_CHECK_PRINT_SUPPRESSIONS": "on"})
    frame = json.loads(Path("out.json").read_text())["reports"][0]["calls"][0]["stack"][0]
    assert reports[0].calls[0].frames[0].file == f"{stripped}+{frame['offset']}"
    position = subprocess.run(["addr2line", "-e", program, frame["offset"]], check=True, text=True,
                              capture_output=True).stdout
    assert f"places.c:{line_of(SOURCE, 'in the loop')}" in position

    rules = suggested_rules(result)
    assert rules[3] == f"{OVERLAP} at:library.c:8 at:library.c:7"
    Path("known.supp").write_text(f"{rules[1]}\n{rules[3]}\n")
    result, _ = check(mpi, stripped, args=FAULTS, ranks=1, env={
        "VT_CHECK_PRINT_SUPPRESSIONS": "on", "VT_CHECK_SUPPRESSIONS": "known.supp"})
    assert suggested_rules(result) == [rules[0], rules[2]]
    assert "17 reports matched a suppression file" in result.stderr


@pytest.mark.parametrize("scenario, last_words", [("crash", [("LOCAL:EXIT:SIGNAL", "2")]),
                                                  ("killed", [])])
def test_the_report_files_hold_all_findings_when_a_rank_dies(mpi, program, scenario, last_words):
    result, reports = check(mpi, program, args=[scenario], ranks=3, env=FILES)
    document = json.loads(Path("out.json").read_text())
    assert result.returncode != 0 and not document["complete"]
    assert sorted((report["check"], report["ranks"]) for report in document["reports"]) == [
        *last_words, (OVERLAP, "0"), (OVERLAP, "1")], str(result)
    junit = ElementTree.parse("out.xml").find(f".//testcase[@name='{OVERLAP}']/system-err").text
    assert re.findall(r"^warning on rank (\d)", junit, re.M) == ["0", "1"]
    if last_words:
        assert len(reports) == 3 and tallies(result.stderr)[OVERLAP] == (0, 36), str(result)


def test_the_summary_names_what_is_off_or_cut_short(mpi, program):
    result, _ = check(mpi, program, args=["many_pending_puts"],
                      env=FILES | {"VT_CHECK": "GLOBAL:MSG:PENDING off"})
    assert_clean(result)
    reason = "a window had more than 4,096 pending operations"
    assert "[0] INFO: switched off: GLOBAL:MSG:PENDING\n" in result.stderr
    assert re.search(r"INFO: off without --strict: .*GLOBAL:RMA:RACE", result.stderr)
    assert re.search(rf"INFO: cut short 8 times: {OVERLAP}, \S+ \({reason}\)", result.stderr)
    (omission,) = json.loads(Path("out.json").read_text())["cut_short"]
    assert (omission["checks"][0], omission["count"], omission["reason"]) == (OVERLAP, 8, reason)
