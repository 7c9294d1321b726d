"""stftool's text, lists and conversions, and the formats that a run can write."""

import os
import re
import shutil
import signal
import socket
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from analyzer.planted import MS, Trace
from tools.samples import MESSAGES, MIXED, annotated, calls, run_mixed, snapshot, tool


def stftool(*args, **options):
    return tool("stftool", *args, **options)


def messages(text, word):
    pattern = {"SENDMSG": r"(?P<tag>\d+) FROM (?P<a>\d+) TO (?P<b>\d+)",
               "RECVMSG": r"(?P<tag>\d+) BY (?P<b>\d+) FROM (?P<a>\d+)"}.get(word)
    pattern = pattern or r"(?P<tag>\d+) FROM (?P<a>\d+) TO (?P<b>\d+)"
    return sorted((int(found["a"]) % 65536 - 1, int(found["b"]) % 65536 - 1, int(found["tag"]),
                   int(found["size"]))
                  for found in re.finditer(rf"^\d+ {word} \d+ {pattern} LEN (?P<size>\d+)", text,
                                           re.M))


def events(text):
    return [line for line in text.splitlines() if line[0].isdigit()]


def small(name="t.stf", **options):
    trace = Trace(2, bare=True)
    trace[0].send(1, 2, to=1, size=40, tag=5, line=9)
    trace[1].recv(0, 3, source=0, size=40, tag=5)
    trace[0].collective("Bcast", 4, 6, root=1, received=8)
    trace[1].collective("Bcast", 5, 7, root=1, sent=8)
    return trace.write(name, **options)


def copy_of(trace):
    shutil.copytree(trace.parent, "work")
    return Path("work", trace.name)


def test_standard_text():
    assert stftool(small(), "--dump", "--extended-vtf", "off").stdout == f"""\
CLKPERIOD 1.0E-09
TIMEOFFSET {1000 * MS}
NCPUS 2
CPUNAMES "Process_0" "Process_1"
CPUSYM 1 "Thread 0"
CPUSYM 2 "Thread 0"
DEFGROUP 2147483649 "Process_0" NMEMBS 1 1
DEFGROUP 2147483650 "Process_1" NMEMBS 1 2
DEFGROUP 2147483651 "All_Processes" NMEMBS 2 2147483649 2147483650
SYMBOL "Application" 1 "User_Code"
SYMBOL "MPI" 2 "MPI_Send"
SYMBOL "MPI" 3 "MPI_Bcast"
SYMBOL "MPI" 4 "MPI_Recv"
COMDEF 1 "COMM_WORLD" NMEMBS 2 1 2
FILETOKEN 1 "out.dat"
0 EXCHANGE ON CPUID 2 DOWNTO "MPI" 4 CLUSTER 0
1000000 EXCHANGE ON CPUID 1 DOWNTO "MPI" 2 CLUSTER 0
1000000 SENDMSG 1 5 FROM 1 TO 2 LEN 40
2000000 EXCHANGE ON CPUID 1 UPTO "Application" 1 CLUSTER 0
3000000 RECVMSG 1 5 BY 2 FROM 1 LEN 40
3000000 EXCHANGE ON CPUID 2 UPTO "Application" 1 CLUSTER 0
4000000 EXCHANGE ON CPUID 1 DOWNTO "MPI" 3 CLUSTER 0
GLOBALOPTOKEN 3 "MPI_Bcast"
4000000 GLOBALOP 3 ON 1 1 2 0 8 2000000
5000000 EXCHANGE ON CPUID 2 DOWNTO "MPI" 3 CLUSTER 0
5000000 GLOBALOP 3 ON 2 1 2 8 0 2000000
6000000 EXCHANGE ON CPUID 1 UPTO "Application" 1 CLUSTER 0
7000000 EXCHANGE ON CPUID 2 UPTO "Application" 1 CLUSTER 0
"""


def test_matched_text_with_names():
    text = tool("xstftool", small(), "--matched-vtf").stdout
    assert 'DEFGROUP All_Processes NMEMBS 2 "Process_0" "Process_1"\n' in text
    assert [line for line in events(text) if re.search("MSG|OP|MPI_Send", line)] == [
        '1000000 EXCHANGE ON CPUID 0:0 DOWNTO "MPI" "MPI_Send" CLUSTER 0 SITE "app.c:9"',
        '1000000 MSG "COMM_WORLD" 5 FROM 0:0 TO 0:1 LEN 40 DURATION 2000000',
        '7000000 COLLOP "MPI_Bcast" "COMM_WORLD" 0:1 NMEMBS 2 '
        'ON 0:1 5000000 8 0 2000000 ON 0:0 4000000 0 8 2000000']


def test_text_carries_the_other_kinds():
    trace = annotated()
    lines = events(tool("xstftool", trace).stdout)
    for line in ['0 PUSH CPU 0:0 function "nested" site "" lane 1 colour 0',
                 '0 ATTRIBUTE CPU 0:0 "step" -7',
                 '0 ATTRIBUTE CPU 0:0 "phase" "warm"',
                 '6000000 SAMP CPU 0:0 DEF "App:load" FLOAT 8 0.5',
                 '7000000 SAMP CPU 0:0 DEF "App:size" INT 8 -3',
                 '9000000 GPU_WORK CPU 1:0 work 0 bytes 0 blocks 4 threads 64 launch 5',
                 '10000000 REPORT CPU 0:0 check "LOCAL:TEST" severity 1 '
                 'text "a fault\\x0ain two lines"',
                 '14000000 EXCHANGE ON CPUID 0:0 UPTO "Application" "User_Code" CLUSTER 0']:
        assert line in lines
    error = ("[0] 0.010000000 LOCAL:TEST: error\n[0]    a fault\n[0]    in two lines\n")
    assert stftool(trace, "--print-errors").stdout == error
    assert stftool(trace, "--print-reports").stdout == (
        "[0] 0.010000000 LOCAL:TEST: warning\n[0]    a doubt\n" + error)


@pytest.mark.parametrize("requests, words", [
    (["MESSAGES,0"], ["SENDMSG"]),
    (["messages,1", "COLLOPS,ALL"], ["POST", "RECVMSG", "GLOBALOP", "GLOBALOP"]),
    (["ENTEREXIT,0:N,MPI,2000000:4000001"], ["EXCHANGE"] * 3),
    (["ALL,0,Application"], [])])
def test_requests(requests, words):
    text = stftool(small(), *(f"--request={request}" for request in requests)).stdout
    assert [line.split()[1] for line in events(text)] == words


def test_text_of_a_job(mixed):
    text = stftool(mixed, "--dump", "--verbose", 0).stdout
    assert messages(text, "SENDMSG") == messages(text, "RECVMSG") == MESSAGES
    assert messages(stftool(mixed, "--matched-vtf").stdout, "MSG") == MESSAGES
    times = [int(line.split()[0]) for line in events(text)]
    assert times == sorted(times)
    assert text.count(" DOWNTO ") == text.count(" UPTO ")
    assert r'"back \"wards\"\x0a" NMEMBS 3 3 2 1' in text
    words = Counter(line.split()[1] for line in events(text))
    assert (words["RMA"], words["IO"]) == (9, 9)
    rows = stftool(mixed, "--print-threads").stdout.splitlines()[1:]
    assert [row.split()[:2] for row in rows] == [[r, t] for r in "012" for t in "01"]


@pytest.mark.parametrize("flags, name, files", [
    (["one.stf", "--logfile-format", "SINGLESTF"], "one.stf", 1),
    (["one.single.stf", "--compression", "none"], "one.single.stf", 1),
    (["one", "--stf-procs-per-file", 1, "--compression", "zlib"], "one.stf", 4)])
def test_conversion_keeps_everything(mixed, died, veritrace, flags, name, files):
    for trace in (mixed, died):
        stftool(trace, "--convert", *flags)
        listed = stftool(name, "--print-files").stdout.split()
        assert len(listed) == files and sorted(listed) == sorted(os.listdir())
        assert stftool(name).stdout == stftool(trace).stdout
        assert (b"MPI_Waitall" in Path(name).read_bytes()) or "none" not in flags
        verdicts = [veritrace("verify", path, check=False) for path in (trace, name)]
        assert verdicts[0].output.replace(str(trace), name) == verdicts[1].output


def test_conversion_in_place_and_merge():
    text = stftool(small(file_per_rank=True)).stdout
    stftool("t.stf", "--convert", "t.stf", "--logfile-format", "SINGLESTF")
    assert os.listdir() == ["t.stf"]
    stftool("t.stf", "--merge", "u.single.stf", "--delete-raw-data", "--sumdata")
    assert sorted(os.listdir()) == ["u.single.stf"] + [
        f"u.single.stf.sum.{kind}" for kind in ("cop", "fnc", "msg")]
    assert "\n0,1,1,40," in Path("u.single.stf.sum.msg").read_text()
    stftool("u.single.stf", "--convert", "--logfile-format", "ASCII")
    assert Path("u.avt").read_text() == text


def test_a_prefix_applies_to_the_default_name():
    Path("out").mkdir()
    small()
    stftool(Path("t.stf").resolve(), "--convert", "--logfile-prefix", "out", "--logfile-format",
            "SINGLESTF")
    assert os.listdir("out") == ["t.single.stf"]


def test_a_link_stands_for_its_trace():
    Path("runs").mkdir()
    text = stftool(small("runs/t.stf", file_per_rank=True)).stdout
    Path("t.stf").symlink_to("runs/t.stf")
    assert stftool("t.stf").stdout == text
    before = snapshot()
    for flags in (["--remove"], ["--move", "u"], ["--convert", "u", "--delete-raw-data"]):
        assert "is a link" in stftool("t.stf", *flags, status=1).stderr
    assert snapshot() == before
    stftool("runs/t.stf", "--convert", "t.stf")
    assert sorted(os.listdir()) == ["runs", "t.stf"]
    assert stftool("runs/t.stf").stdout == stftool("t.stf").stdout == text


def test_a_trace_is_not_deleted_for_a_copy_in_a_device():
    small()
    Path("sink.stf").symlink_to(os.devnull)
    before = snapshot()
    result = stftool("t.stf", "--convert", "sink.stf", "--delete-raw-data", status=1)
    assert "not a regular file" in result.stderr
    assert snapshot() == before


def test_a_runs_settings_in_the_environment_do_no_harm():
    text = stftool(small()).stdout
    before = snapshot()
    settings = {"VT_LOGFILE_NAME": "t.stf", "VT_LOGFILE_FORMAT": "SINGLESTF"}
    assert stftool("t.stf", env=settings).stdout == text
    assert snapshot() == before


def test_move_and_remove(died, veritrace):
    trace = copy_of(died)
    text = stftool(trace).stdout
    for path in list(Path("work").glob("t.stf*")):
        shutil.copy(path, str(path).replace("t.stf", "t.stf.bak.stf"))
    Path("work/t.stf.tar").write_text("the user's")
    kept = sorted(name for name in os.listdir("work") if ".bak." in name or ".tar" in name)
    stftool(trace, "--remove")
    assert sorted(os.listdir("work")) == kept

    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) \
            as elsewhere:
        stftool("work/t.stf.bak.stf", "--move", elsewhere)
        assert os.listdir("work") == ["t.stf.tar"]
        small("work/u.stf", file_per_rank=True)
        Path(elsewhere, "t.stf.bak.prot").write_text("VERBOSE 1")
        stftool(Path(elsewhere, "t.stf.bak.stf"), "--move", "work/u")
        assert os.listdir(elsewhere) == []
    assert stftool("work/u.stf").stdout == text
    assert Path("work/u.prot").read_text() == "VERBOSE 1"
    assert not list(Path("work").glob("*.55667788.*"))
    stftool("work/u.stf", "--remove")
    assert os.listdir("work") == ["t.stf.tar"]


@pytest.mark.parametrize("flags", [
    ["--convert", "t.stf", "--logfile-format", "SINGLESTF"],
    ["--convert", "t.stf"],
    ["--convert", "older.stf"],
    ["--convert", "older.avt"],
    ["--merge", "new.stf", "--delete-raw-data"]])
def test_a_full_disk_leaves_everything_as_it_was(flags):
    small(file_per_rank=True)
    small("older.stf", file_per_rank=True)
    Path("older.avt").write_text("older")
    before = snapshot()
    assert "File too large" in stftool("t.stf", *flags, most_bytes=200, status=1).stderr
    assert snapshot() == before


@pytest.mark.parametrize("obstacle, flags", [
    ("u.stf.55667788.node.0", ["--move", "u.stf"]),
    ("other/t.stf", ["--move", "other"]),
    ("t.stf.55667788.node.1.removing", ["--remove"])])
def test_failing_at_a_later_file_undoes_the_earlier_ones(obstacle, flags):
    small(file_per_rank=True)
    Path(obstacle).mkdir(parents=True)
    before = snapshot()
    assert "cannot" in stftool("t.stf", *flags, status=1).stderr
    assert snapshot() == before


@pytest.mark.parametrize("flags, status, words", [
    (["--move", "./t.stf"], 1, "are the same trace"),
    (["--move", "nowhere/u.stf"], 1, "No such file"),
    (["--convert", "t.stf", "--logfile-format", "ASCII"], 1, "cannot be converted back"),
    (["--convert", "u.avt", "--delete-raw-data"], 1, "cannot be converted back"),
    (["--logfile-name", "u.stf"], 1, "only ASCII"),
    (["--print-statistics"], 1, "VT_STATISTICS=ON"),
    (["--convert", "u.stf", "--remove"], 2, "only one of"),
    (["--request", "MAIL,0"], 2, "--request takes"),
    (["--itflogfile"], 2, "no ITF")])
def test_refusals_change_nothing(flags, status, words):
    small()
    before = snapshot()
    assert words in stftool("t.stf", *flags, status=status).stderr
    assert snapshot() == before


def test_a_damaged_trace_is_not_replaced_by_its_readable_part():
    small(file_per_rank=True)
    part = Path("t.stf.55667788.node.1")
    part.write_bytes(part.read_bytes()[:-1] + b"?")
    before = snapshot()
    for flags in (["--merge"], ["--convert", "u.stf", "--delete-raw-data"]):
        assert "keep it" in stftool("t.stf", *flags, status=1).stderr
    assert snapshot() == before
    assert "is damaged" in stftool("t.stf", "--convert", "u.stf").stderr
    assert "SENDMSG" in stftool("u.stf").stdout


def test_the_trace_of_a_running_job_stays(mpi):
    program = mpi.compile(MIXED, flags=["-pthread", "-Wno-stringop-overflow"])
    small()
    with mpi.start(program, ranks=3, args=["hold"], preload="VT") as job:
        job.wait_for_output("holding", 3)
        for words in (["mixed.stf", "--remove"], ["mixed.stf", "--move", "u.stf"],
                      ["t.stf", "--convert", "mixed.stf"], ["t.stf", "--move", "mixed.stf"],
                      ["t.stf", "--convert", "mixed.stf", "--logfile-format", "ASCII"]):
            assert "a running job" in stftool(*words, status=1).stderr
        job.signal_ranks(signal.SIGKILL)
    assert len(messages(stftool("mixed.stf").stdout, "SENDMSG")) == 19


def test_statistics(mpi):
    trace = run_mixed(mpi, mode="short", STATISTICS="on", PROCESS="off").trace
    rows = [line.split(":") for line in
            tool("xstftool", trace, "--print-statistics", "--ticks").stdout.splitlines()]
    assert {len(row) for row in rows} == {12}
    heads = [row[:6] for row in rows]
    assert ["1", "MPI_Isend", "2", "8", "2", "5"] in heads
    assert ["3", "MPI_Barrier", "0xfffffffe", "0", "3", "1"] in heads
    assert ["2", "MPI_Waitall", "", "", "", "5"] in heads
    assert all(int(row[6]) <= int(row[7]) <= int(row[8]) <= int(row[11]) for row in rows)
    text = stftool(trace, "--print-statistics").stdout
    isend = re.search(r'^SYMBOL "MPI" (\d+) "MPI_Isend"$', text, re.M)[1]
    assert re.search(rf"^1:{isend}:2:8:2:5(:\d+\.\d{{9}}){{6}}$", text, re.M)


def data_files(folder="."):
    return sorted(re.sub(r"\.[0-9a-f]{8}\.", ".RUN.", name) for name in os.listdir(folder))


def test_files_by_node(mixed):
    host = socket.gethostname()
    assert data_files(mixed.parent) == [
        "mixed.prot", "mixed.stf", f"mixed.stf.RUN.{host}.0", f"mixed.stf.RUN.{host}.1"]


@pytest.mark.parametrize("options, files", [
    (dict(LOGFILE_FORMAT="SINGLESTF"), ["mixed.prot", "mixed.single.stf"]),
    (dict(LOGFILE_FORMAT="STFSINGLE", LOGFILE_NAME="t.stf"), ["t.prot", "t.stf"]),
    (dict(STF_USE_HW_STRUCTURE="off", STF_PROCS_PER_FILE=1, LOGFILE_NAME="t"),
     ["t.prot", "t.stf"] + [f"t.stf.RUN.ranks.{rank}" for rank in range(3)])])
def test_layouts_of_a_run(mpi, veritrace, options, files):
    trace = run_mixed(mpi, mode="short", **options).trace
    assert data_files() == files
    assert sum(row["count"] for row in veritrace.csv("messages", trace)) == 19


@pytest.mark.parametrize("options, name", [
    ({}, "mixed.avt"), (dict(LOGFILE_NAME="t.stf", EXTENDED_VTF="on"), "t.stf")])
def test_a_run_writes_text(mpi, veritrace, options, name):
    result = run_mixed(mpi, LOGFILE_FORMAT="ASCII", **options)
    assert "WARNING" not in result.stderr
    text = Path(name).read_text(encoding="ascii")
    assert messages(text, "SENDMSG") == messages(text, "RECVMSG") == MESSAGES
    assert (" RMA_SYNC " in text) == ("EXTENDED_VTF" in options)
    assert data_files() == sorted(
        [name, name[:-3] + "prot", f"{name}.RUN.{socket.gethostname()}.0"])
    assert calls(veritrace, name)[2, "MPI_Isend"] == 5


def test_a_run_that_dies_before_its_text_loses_nothing(died, veritrace):
    assert "--dump" in died.read_text(encoding="ascii")
    assert calls(veritrace, died)[0, "MPI_Barrier"] == 2
    trace = copy_of(died)
    stftool(trace, "--convert", trace, "--logfile-format", "ASCII")
    assert len(messages(trace.read_text(), "RECVMSG")) == 19
    assert calls(veritrace, trace) == calls(veritrace, died)
