"""The import of rocprofv3's databases, CSV and JSON, alone and into a trace."""

import csv
import gzip
import sqlite3
from collections import Counter
from pathlib import Path

import pytest

from analyzer.planted import MS, START, Trace
from harness import shared_file
from tools import rocprof
from tools.rocprof import KERNEL_COLUMNS, SAMPLE_COLUMNS, T, kernel_row, sample_row, write_csv

NAME = 'void add<float>(float*, "int")'
SAMPLES = [SAMPLE_COLUMNS,
           sample_row(T + 30, "s_waitcnt vmcnt(0)", "/src/a.cpp:7", "WAITCNT"),
           sample_row(T + 10, "s_waitcnt vmcnt(0)", "/src/a.cpp:7", "WAITCNT"),
           sample_row(T + 20, "v_add_f32 v0, v1, v2", "/src/a.cpp:7"),
           sample_row(T + 40, "v_mul_f32 v0, v1, v2", "/inc/b.h:3 -> /src/a.cpp:8",
                      "ALU_DEPENDENCY"),
           sample_row(T + 50, "", "Unrecognized code object id: 9", "WAITCNT")]
KERNELS = [KERNEL_COLUMNS, kernel_row(NAME, T, T + 100)]


@pytest.fixture
def load(veritrace):
    def run(*arguments):
        notes = veritrace("import", *arguments, "-o", "t.stf").stderr
        veritrace("verify", "t.stf")
        return notes
    return run


@pytest.fixture
def table(veritrace):
    def run(*arguments, columns):
        return [tuple(row[name] for name in columns.split())
                for row in veritrace.csv(*arguments, "t.stf")]
    return run


@pytest.fixture
def refusal(veritrace):
    def run(*arguments):
        result = veritrace("import", *arguments, "-o", "t.stf", check=False)
        assert result.returncode == 1 and not list(Path().glob("t.stf*"))
        return result.stderr
    return run


@pytest.fixture
def needs_json(veritrace):
    if "YAJL: yes" not in veritrace("version").stdout:
        pytest.skip("built without YAJL")


def published(name):
    return shared_file(f"data/rocprof/{name}.csv")


@pytest.mark.parametrize("name", ["host_trap", "host_trap_debug", "stochastic_debug"])
def test_published_samples_have_their_counts(load, table, name):
    path = published("pc_sampling_" + name)
    with open(path, newline="") as source:
        rows = list(csv.DictReader(source))
    assert "no kernel name" in load(path)
    assert dict(table("samples", columns="location count")) == Counter(
        row["Instruction_Comment"] or "(no line)" for row in rows)
    assert {(text, location): count for text, location, count in table(
        "samples", "--view", "instructions", columns="instruction location count")} == Counter(
            (row["Instruction"], row["Instruction_Comment"] or "(no line)") for row in rows)


def test_published_stall_reasons_count_only_where_nothing_was_issued(load, table):
    load(published("pc_sampling_stochastic_debug"))
    assert table("samples", "--view", "stalls", columns="reason count") == [
        ("WAITCNT", 71), ("ALU_DEPENDENCY", 5), ("NO_INSTRUCTION_AVAILABLE", 1), ("(issued)", 20)]


def test_published_files_of_different_runs_are_not_joined(load, table):
    notes = load(*map(published, ["pc_sampling_host_trap", "kernel_trace", "memory_copy_trace",
                                  "marker_api_trace"]))
    assert "are the files from one run?" in notes
    assert table("samples", "--view", "functions", columns="function count") == [("(unknown)", 79)]
    work = dict(table("gpu", columns="function count"))
    assert work["void addition_kernel<float>(float*, float const*, float const*, int, int)"] == 3
    assert (work["copy host to device"], sum(work.values())) == (2, 9 + 4)
    assert Counter(kind for kind, group in table("events", columns="kind class")
                   if group == "ROCTx") == {"mark": 2, "range": 3}


EXPECTED = [("/src/a.cpp:7", 3, 1, 2, "WAITCNT 2", NAME), ("(no line)", 1, 0, 1, "WAITCNT 1", NAME),
            ("/inc/b.h:3", 1, 0, 1, "ALU_DEPENDENCY 1", NAME)]
COLUMNS = "location count issued stalled stalls function"


@pytest.mark.parametrize("change, dialect", [
    (list, {}),
    (list, dict(encoding="utf-8-sig", lineterminator="\r\n", quoting=csv.QUOTE_MINIMAL)),
    (list, dict(lineterminator="\r", quoting=csv.QUOTE_ALL)),
    (lambda rows: [*rows, [""] * len(rows[0]), []], {}),
    (lambda rows: [["", *reversed(row)] for row in rows], {}),
    (lambda rows: [["1.84467E+19" if cell == 2**64 - 1 else cell for cell in row] for row in rows],
     {})])
def test_a_file_reads_the_same_after_a_spreadsheet(load, table, change, dialect):
    assert load(write_csv("a.csv", change(SAMPLES), **dialect),
                write_csv("b.csv", change(KERNELS), **dialect)) == ""
    assert table("samples", columns=COLUMNS) == EXPECTED
    assert table("gpu", columns="function gpu_s") == [(NAME, 100e-9)]
    assert [round(time * 1e9) for kind, time in table("events", columns="kind time")
            if kind == "sample"] == [10, 20, 30, 40, 50]


@pytest.mark.parametrize("change, cause", [
    (lambda text: text.replace(str(T + 10), "1.12068E+16"), "line 3: Sample_Timestamp is "
     "'1.12068E+16', not a whole number"),
    (lambda text: text.replace(str(T + 10), f'"{T:,}"'), "if a spreadsheet has changed it"),
    (lambda text: text.replace(",", ";"), "has commas between its columns"),
    (lambda text: text.replace(",", "\t"), "has commas between its columns"),
    (lambda text: "sep=,\n" + text, "line 1: 'sep=' is not a header"),
    (lambda text: text.replace(str(T + 10), "-5"), "not a whole number"),
    (lambda text: text.replace("Instruction_Comment", "Remark"), "Instruction_Comment is missing"),
    (lambda text: text[:text.index("_WAITCNT")], "line 2: a quotation mark is never closed"),
    (lambda text: text[:text.index(',"TYPE"')], "has 7 cells, but the header has 10"),
    (lambda text: text.replace('"', ""), "were its quotation marks removed"),
    (lambda text: text.splitlines()[0], "has no samples"),
    (lambda text: "", "is empty"),
    (lambda text: "a,b\n1,2\n", "not a header of rocprofv3"),
    (lambda text: text.encode("utf-16"), "UTF-16"),
    (lambda text: b"PK\3\4\0", "workbook"),
    (lambda text: gzip.compress(text.encode())[:-12], "in the middle of its compressed data"),
    (lambda text: gzip.compress(text.encode())[:-8] + bytes(8), "compressed data is not valid")])
def test_a_spoilt_file_is_refused_with_the_cause(refusal, change, cause):
    path = write_csv(Path("a.csv"), SAMPLES)
    spoilt = change(path.read_text())
    path.write_bytes(spoilt if isinstance(spoilt, bytes) else spoilt.encode())
    assert cause in refusal(path)


def test_each_process_gets_a_rank_and_keeps_its_dispatch_ids(load, table, refusal):
    for pid in (11, 12):
        write_csv(f"{pid}_pc_sampling_stochastic.csv", SAMPLES[:pid - 8])
        write_csv(f"{pid}_kernel_trace.csv", [KERNEL_COLUMNS, kernel_row(f"k{pid}", T, T + 100)])
        write_csv(f"{pid}_agent_info.csv", [["Node_Id"], [0]])
    assert "given twice" in refusal("11_kernel_trace.csv", "./11_kernel_trace.csv")
    assert "11_agent_info.csv is left out" in load(*sorted(Path().glob("*.csv")))
    assert table("samples", "--view", "functions", "--by-rank", columns="rank function count") == [
        (0, "k11", 2), (1, "k12", 3)]


def test_kernels_that_overlap_keep_their_times(load, table):
    notes = load(write_csv("k.csv", [KERNEL_COLUMNS, kernel_row("b", T + 5, T + 30),
                                     kernel_row("a", T, T + 10), kernel_row("c", T + 9, T + 2),
                                     kernel_row("d", 0, T)]))
    assert "2 records are left out" in notes
    assert table("gpu", "--view", "work", columns="function time duration") == [
        ("a", 0, 10e-9), ("b", 5e-9, 25e-9)]


def whole_process(**options):
    return rocprof.process(
        kernels=["_Z5scalePfi"], instructions=[("s_waitcnt vmcnt(0)", "/src/a.cpp:7")],
        markers=[("outer", T, T + 50), ("crossing", T + 20, T + 90), ("here", T + 5, T + 5)],
        kernel_dispatch=[rocprof.dispatch(10, T + 10, T + 100)],
        memory_copy=[{"operation": 2, "start_timestamp": T, "end_timestamp": T + 8, "bytes": 4096,
                      "src_agent_id": {"handle": rocprof.CPU},
                      "dst_agent_id": {"handle": rocprof.GPU}}],
        hip_api=[{"kind": 1, "operation": 1, "start_timestamp": T, "end_timestamp": T + 3,
                  "correlation_id": {"internal": 1}}],
        pc_sample_stochastic=[rocprof.sample(T + 20, 0x1600, 0, "WAITCNT"),
                              rocprof.sample(T + 11, 0x1600, 0),
                              rocprof.sample(T + 30, 0x7F00_0000_0000, code_object=0)], **options)


@pytest.mark.parametrize("layout", [{}, dict(sort_keys=True, indent=1)])
def test_json_in_any_order(needs_json, load, table, layout):
    assert load(rocprof.write_json("r.json", whole_process(), **layout)) == ""
    assert table("samples", "--view", "instructions",
                 columns="count issued stalls location address instruction function") == [
        (2, 1, "WAITCNT 1", "/src/a.cpp:7", "0x1600", "s_waitcnt vmcnt(0)", "scale(float*, int)"),
        (1, 1, "", "(no line)", "", "", "scale(float*, int)")]
    assert table("gpu", "--view", "work", columns="device function duration bytes blocks") == [
        (1, "copy host to device", 8e-9, 4096, ""), (1, "scale(float*, int)", 90e-9, "", 32)]
    assert table("gpu", "--view", "work", columns="call") == [("",), ("hipFree",)]
    assert {row for row in table("functions", columns="class function total_s")
            if not row[0].startswith("GPU")} == {
        ("ROCTx", "outer", 50e-9), ("ROCTx", "crossing", 70e-9), ("ROCTx", "here", 0),
        ("HIP", "hipFree", 3e-9)}
    assert ("function", "scale(float*, int)", 0.9) in table("summary",
                                                            columns="section name fraction")


@pytest.mark.parametrize("change, cause", [
    (lambda text: text[:-20], "cut short"),
    (lambda text: text.replace('"bytes":', '"bytes"'), "not valid JSON, near byte"),
    (lambda text: text.replace(str(T + 11), "1.1e16"), "record.timestamp is '1.1e16'"),
    (lambda text: text.replace('"end_timestamp"', '"end"'), "lacks end_timestamp"),
    (lambda text: '{"traceEvents": []}', "is not from rocprofv3"),
    (lambda text: "[" * 1000, "nested")])
def test_spoilt_json_is_refused_with_the_cause(needs_json, refusal, change, cause):
    path = rocprof.write_json(Path("r.json"), whole_process())
    path.write_text(change(path.read_text()))
    assert cause in refusal(path)


def test_both_formats_of_one_process_are_refused(needs_json, refusal):
    assert "either the JSON or the CSV" in refusal(
        rocprof.write_json("7_results.json", whole_process()),
        write_csv("7_kernel_trace.csv", KERNELS))


def pack(path):
    Path(f"{path}.gz").write_bytes(gzip.compress(Path(path).read_bytes()))
    return f"{path}.gz"


def test_gzipped_text_is_read(needs_json, load, table):
    load(pack(rocprof.write_json("r.json", whole_process())), pack(write_csv("k.csv", KERNELS)))
    assert table("gpu", "--by-rank", columns="rank function") == [
        (0, "scale(float*, int)"), (0, "copy host to device"), (1, NAME)]


def test_converted_csv_keeps_its_processes_apart_and_numbers_their_gpus(load, table):
    rows = [["a", *kernel_row("ka", T + 5, T + 9), 1], ["b", *kernel_row("kb", T + 5, T + 8), 1],
            ["a", *kernel_row("ka", T + 10, T + 14, dispatch=2), 2]]
    load(write_csv("out_kernel_trace.csv", [["Guid", *KERNEL_COLUMNS, "Correlation_Id"], *rows]),
         write_csv("out_hip_api_trace.csv", [
             ["Guid", "Domain", "Function", "Correlation_Id", "Start_Timestamp", "End_Timestamp"],
             ["b", "HIP_RUNTIME_API", "hipGraphLaunch", 1, T, T + 2],
             ["a", "HIP_RUNTIME_API", "hipLaunchKernel", 1, T, T + 2]]),
         write_csv("out_agent_info.csv", [
             ["Guid", "Logical_Node_Id", "Agent_Type"], ["a", 0, "CPU"], ["a", 1, "GPU"],
             ["a", 2, "GPU"], ["b", 0, "CPU"], ["b", 1, "CPU"], ["b", 2, "GPU"]]))
    assert table("gpu", "--view", "work", columns="rank device function call") == [
        (0, 1, "ka", "hipLaunchKernel"), (0, 1, "ka", ""), (1, 0, "kb", "hipGraphLaunch")]


def test_work_is_not_linked_to_a_call_that_came_later(load, table):
    load(write_csv("k.csv", [[*KERNEL_COLUMNS, "Correlation_Id"],
                             [*kernel_row("k", T, T + 9 * 10**9), 1]]),
         write_csv("c.csv", [
             ["Domain", "Function", "Correlation_Id", "Start_Timestamp", "End_Timestamp"],
             ["HIP_RUNTIME_API", "hipLaunchKernel", 1, T + 5 * 10**9, T + 6 * 10**9]]))
    assert table("gpu", "--view", "work", columns="function call") == [("k", "")]


def test_quotation_marks_that_rocprofv3_has_not_doubled(load, table):
    names = ['solve "u", step 1', '3" pipe', 'ends in "', 'a",1,"b', "two\nlines"]
    Path("m.csv").write_text('"Domain","Function","Start_Timestamp","End_Timestamp"\n' + "".join(
        f'"MARKER_CORE_API","{name}",{T + i},{T + i + 1}\n' for i, name in enumerate(names)))
    load("m.csv")
    assert [row[0] for row in table("events", columns="function")] == names


def test_text_shortens_long_names_and_keeps_them_apart(veritrace, load, table):
    names = [f"void ns::apply<ns::Op<{'ns::Tuple<int, float>, ' * 90}{last}>, 4>(Op<{last}>*, int)"
             for last in ("char", "long")] + ["Cijk_" + "é" * 2000 + "_WG64"]
    load(write_csv("k.csv", [KERNEL_COLUMNS, *(kernel_row(name, T + 9 * i, T + 9 * i + 3 - i)
                                               for i, name in enumerate(names))]))
    assert [row[0] for row in table("gpu", columns="function")] == names
    for command in (["gpu"], ["gpu", "--view", "work"], ["functions"], ["events"], ["summary"]):
        assert max(map(len, veritrace(*command, "t.stf").stdout.splitlines())) < 200, command
    shown = [line.split("  ")[1] for line in veritrace("gpu", "t.stf").stdout.splitlines()[1:]]
    assert [name.split(" #")[0] for name in shown] == [
        "void ns::apply<ns::Op<...>, 4>(Op<...>*, int)"] * 2 + [
            f"Cijk_{'é' * 13}...{'é' * 12}_WG64"]
    assert len(set(shown)) == 3


@pytest.fixture
def needs_sqlite(veritrace):
    if "SQLite: yes" not in veritrace("version").stdout:
        pytest.skip("built without SQLite")


@pytest.mark.parametrize("change", [str, pack])
def test_a_database_has_work_calls_and_markers(needs_sqlite, load, table, change):
    path = Path(change(rocprof.write_database("file:7_results.db?x=.db")))
    before = path.read_bytes()
    assert load(path) == ""
    assert path.read_bytes() == before
    assert table("gpu", "--view", "work",
                 columns="device stream function time duration bytes blocks call range") == [
        (1, -1, "copy host to device", 60e-9, 8e-9, 4096, "", "hipMemcpyAsync", 'solve "u"'),
        (1, 4, "scale(float*, int)", 70e-9, 90e-9, "", 32, "hipLaunchKernel", 'solve "u"')]
    assert ('solve "u"', 2, 98e-9, 100e-9) in table(
        "ranges", columns="range gpu_operations gpu_busy_s gpu_span_s")
    assert {row for row in table("functions", columns="class function total_s")
            if not row[0].startswith("GPU")} == {
        ("ROCTx", 'solve "u"', 50e-9), ("ROCTx", "here", 0), ("HIP", "hipMemcpyAsync", 10e-9),
        ("HIP", "hipLaunchKernel", 10e-9)}


def test_a_merged_database_with_samples(needs_sqlite, load, table, refusal):
    rocprof.write_database("merged.db", pid=7, kernel="first")
    rocprof.write_database("merged.db", pid=8, kernel="second", version="3.1.0")
    assert "both from process 7" in refusal("merged.db", rocprof.write_database("7_results.db"))
    load("merged.db")
    assert [row for row in table("gpu", "--by-rank", columns="rank function count")
            if "copy" not in row[1]] == [(0, "first", 1), (1, "second", 1)]
    assert table("samples", "--view", "instructions", "--ranks", 1,
                 columns="count stalls location address instruction function") == [
        (2, "WAITCNT 1", "/src/a.cpp:7", "0x1600", "s_waitcnt vmcnt(0)", "second"),
        (1, "", "(no line)", "0x1608", "", "second")]


@pytest.mark.parametrize("change, cause", [
    ("UPDATE rocpd_metadata_guid_7 SET value = '30'", "has version 30 of rocpd's schema"),
    ("DROP TABLE rocpd_metadata_guid_7", "a database, but not from rocprofv3"),
    ("ALTER TABLE rocpd_info_process_guid_7 RENAME TO rocpd_op_guid_7", "from AMD's RPD tracer"),
    ("DROP TABLE rocpd_event_guid_7", "damaged database: no such table: rocpd_event_guid_7"),
    ("UPDATE rocpd_region_guid_7 SET start = 'soon'", "damaged database: start is 'soon'"),
    ("ALTER TABLE rocpd_string_guid_7 RENAME TO other; "
     "CREATE VIEW rocpd_string_guid_7 AS SELECT * FROM other", "access to view"),
    (lambda data: data[:len(data) // 2], "is a damaged database"),
    (lambda data: data[100:], "is not a rocpd database")])
def test_a_spoilt_database_is_refused_with_the_cause(needs_sqlite, refusal, change, cause):
    path = rocprof.write_database(Path("a.db"))
    if callable(change):
        path.write_bytes(change(path.read_bytes()))
    else:
        sqlite3.connect(path).executescript(change).connection.close()
    assert cause in refusal(path)


def test_a_database_whose_writer_was_killed(needs_sqlite, load, refusal):
    writer = sqlite3.connect(rocprof.write_database("open.db"))
    writer.execute("PRAGMA cache_size = 1")
    writer.executemany("INSERT INTO rocpd_string_guid_7 VALUES (99, ?)", [["x" * 400]] * 200)
    for suffix in ("", "-journal"):
        Path(f"a.db{suffix}").write_bytes(Path(f"open.db{suffix}").read_bytes())
    writer.close()
    assert "a.db is unfinished, as its writer was killed" in refusal("a.db")
    sqlite3.connect("a.db").execute("SELECT name FROM sqlite_master").connection.close()
    assert load("a.db") == ""


@pytest.fixture(scope="module")
def job(mpi, tmp_path_factory):
    return mpi.run(mpi.compile("programs/beside_rocprof.c"), preload="VT",
                   cwd=tmp_path_factory.mktemp("job"))


def test_records_join_their_ranks_on_their_clocks(job, veritrace, load, table):
    ranks = sorted(list(map(int, line.split())) for line in job.stdout.splitlines())
    for rank, pid, start, end in ranks:
        write_csv(f"{pid}_kernel_trace.csv", [KERNEL_COLUMNS, kernel_row(f"k{rank}", start, end)])
        write_csv(f"{pid}_pc_sampling_stochastic.csv",
                  [SAMPLE_COLUMNS, sample_row(start + 1000, "s_nop", "a.cpp:1", "WAITCNT")])
    assert load(*Path().glob("*.csv"), "--into", job.trace) == ""
    events = veritrace.csv("events", "t.stf")
    assert [row for row in events if row["thread"] == 0] == veritrace.csv("events", job.trace)
    for rank, _, start, end in ranks:
        before, kernel, after = [row for row in events if row["rank"] == rank and row["kind"]
                                 == "call" and row["function"] in ("MPI_Barrier", f"k{rank}")]
        assert kernel["duration"] == pytest.approx((end - start) * 1e-9, abs=2e-5)
        assert before["time"] + before["duration"] + 0.0019 < kernel["time"]
        assert kernel["time"] + kernel["duration"] + 0.0019 < after["time"]
    assert table("samples", "--by-rank", columns="rank function stalls") == [
        (0, "k0", "WAITCNT 1"), (1, "k1", "WAITCNT 1")]


def test_records_of_another_run_need_a_rank_and_a_time(job, veritrace, load, table, refusal):
    files = [write_csv("a.csv", SAMPLES), write_csv("b.csv", KERNELS), "--into", job.trace]
    assert "give --rank" in refusal(*files)
    assert "has 2 ranks" in refusal(*files, "--rank", 2)
    assert "another run or host" in refusal(*files, "--rank", 1)
    assert "choose another name" in veritrace("import", *files, "-o", job.trace, check=False).stderr
    load(*files, "--rank", 1, "--align", "start")
    assert table("samples", "--ranks", 1, columns=COLUMNS) == EXPECTED
    first = next(time for rank, time in table("events", columns="rank time") if rank == 1)
    assert table("gpu", "--view", "work", columns="rank time") == [
        (1, pytest.approx(first, abs=1e-6))]

    Path("t.stf").rename("once.stf")
    load(*files[:2], "--into", "once.stf", "--rank", 1, "--align", "start")
    assert table("samples", columns="count") == [(6,), (2,), (2,)]


def test_a_trace_without_samples_says_how_to_get_them(job, veritrace):
    assert "record with --sample" in veritrace("samples", job.trace).stderr


def test_markers_are_not_added_twice(veritrace, load, table):
    markers = write_csv("m.csv", [["Domain", "Function", "Start_Timestamp", "End_Timestamp"],
                                  ["MARKER_CORE_API", "step", T, T + 50]])
    veritrace("import", markers, "-o", "first.stf")
    assert "has its ROCTx ranges already" in load(markers, write_csv("k.csv", KERNELS), "--into",
                                                  "first.stf")
    assert table("events", columns="kind time function") == [
        ("range", 0, "step"), ("call", 0, NAME), ("gpu_work", 0, NAME)]


def test_the_time_that_a_host_slept_is_taken_off(load, table):
    trace = Trace(1, bare=True)
    trace[0].call("work", 0, 10)
    trace[0].definitions.put("PROPERTY", text=f"suspended={T}")
    start = T + START + 4 * MS
    load(write_csv("k.csv", [KERNEL_COLUMNS, kernel_row("k", start, start + MS)]),
         "--into", trace.write())
    assert table("gpu", "--view", "work", columns="time duration") == [(0.004, 0.001)]
