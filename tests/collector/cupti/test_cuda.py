"""CUDA activity, against a stand-in for CUPTI. Its times are multiples of one unit."""

import ctypes
import os
from pathlib import Path

import pytest

from analyzer.planted import GPU, Trace
from collector.nvtx.support import calls, find_nvtx_flags, nvtx_flags, warnings
from harness import ROOT, job
from harness.paths import environment

UNIT = 200e-6
AXPY = "void axpy<double>(double*)"
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))


@pytest.fixture(scope="module")
def stand_in(mpi):
    return mpi.compile("programs/stand_in.c", shared=True, name="libcupti.so.12",
                       flags=[f"-I{ROOT}", "-Wl,-soname,libcupti.so.12"])


@pytest.fixture(scope="module")
def program(mpi, stand_in):
    nvtx = ["-DWITH_NVTX", *nvtx_flags()] if find_nvtx_flags() else []
    return mpi.compile("programs/launches.c", flags=[
        f"-I{ROOT}", "-fPIC", "-pthread", stand_in, f"-Wl,-rpath,{stand_in.parent}", *nvtx,
        mpi.compile("tests/collector/nvtx/programs/roctx_stand_in.c", shared=True)])


@pytest.fixture(scope="module")
def run(mpi, program, veritrace, tmp_path_factory):
    return mpi.run([veritrace.path, "record", "--cuda", program],
                   cwd=tmp_path_factory.mktemp("cuda"))


@pytest.fixture(scope="module")
def work(run, veritrace):
    return veritrace.csv("gpu", "--view", "work", "--ranks", 1, run.trace)


@pytest.fixture(scope="module")
def units():
    return lambda seconds: round(seconds / UNIT, 1)


def test_work_is_on_its_stream_and_linked_to_its_launch(work, units):
    assert sorted((units(row["time"] - work[0]["time"]), units(row["duration"]), row["stream"],
                   row["function"], row["call"], row["range"]) for row in work) == [
        (0, 1, 7, "copy host to device", "cudaMemcpyAsync", "step"),
        (0, 2, 9, "foreign", "cuLaunchKernel", ""),
        (1, 4, 7, AXPY, "cudaLaunchKernel", "solve"),
        (2, 3, 8, "node", "cudaGraphLaunch", "solve"),
        (4, 3, 8, "node", "cudaGraphLaunch", "solve"),
        (8, 1, 7, "memset", "cudaMemsetAsync", ""),
        (9, 2, 7, "copy between devices", "cudaMemcpyPeerAsync", "")]
    assert {(row["class"], row["bytes"], row["blocks"], row["threads"]) for row in work} == {
        ("GPU_Kernel", "", 8, 128), ("GPU_Copy", 2**33, "", ""), ("GPU_Memset", 2**33, "", "")}
    assert [row["function"] for row in work if row["launch_thread"] != 0] == ["foreign"]


def test_work_is_on_the_clock_of_the_trace(run, work, veritrace):
    [wait] = [row for row in veritrace.csv("events", "--ranks", 1, run.trace)
              if row["function"] == "wait"]
    for row in work:
        assert (row["launch_time"] < wait["time"] < row["time"] < row["time"] + row["duration"]
                < wait["time"] + wait["duration"])


def test_calls_are_recorded_without_the_driver_calls_inside(run, veritrace):
    assert calls(veritrace, run.trace, "CUDA") == dict.fromkeys([
        "cudaMalloc", "cudaMemcpyAsync", "cudaLaunchKernel", "cudaGraphLaunch", "cuLaunchKernel",
        "cudaMemsetAsync", "cudaMemcpyPeerAsync", "cudaDeviceReset"], 2)
    assert calls(veritrace, run.trace, "GPU_Kernel") == {AXPY: 2, "node": 4, "foreign": 2}
    veritrace("verify", run.trace)


def test_ranges_are_projected_onto_their_work(run, units, veritrace):
    assert {row["range"]: (row["gpu_operations"], units(row["gpu_busy_s"]),
                           units(row["gpu_span_s"]))
            for row in veritrace.csv("ranges", "--ranks", 1, run.trace)} == {
        "started": (5, 12, 9), "step": (4, 11, 7), "solve": (3, 10, 6), "wait": (0, 0, 0)}


def test_sums_by_name_by_stream_and_in_the_summary(run, units, veritrace):
    first = veritrace.csv("gpu", run.trace)[0]
    assert (first["function"], first["count"], units(first["gpu_s"])) == ("node", 4, 12)
    assert [(row["device"], row["stream"], row["count"], units(row["gpu_s"]))
            for row in veritrace.csv("gpu", "--view", "streams", "--ranks", 0, run.trace)] == [
        (1, 7, 4, 8), (1, 8, 2, 6), (1, 9, 1, 2)]
    assert {row["name"]: units(row["seconds"]) for row in veritrace.csv("summary", run.trace)
            if row["name"] in ("gpu_kernels", "gpu_transfers")} == {"gpu_kernels": 24,
                                                                    "gpu_transfers": 8}


def test_nvtx_names_devices_and_streams(run, veritrace):
    nvtx_flags()
    assert {row["thread_name"] for row in veritrace.csv("events", run.trace)
            if row["kind"] == "gpu_work"} == {
        "GPU 1 (big) stream 7 (compute)", "GPU 1 (big) stream 8", "GPU 1 (big) stream 8 #2",
        "GPU 1 (big) stream 9"}


def test_dropped_records_are_counted(run, veritrace):
    assert warnings(run) == [
        "6 GPU activity records were dropped; veritrace gpu gives the causes"] * 2
    notes = veritrace("gpu", run.trace).stderr
    assert "10 dropped GPU records of ranks 0-1: CUPTI ran out of buffer space" in notes
    assert "2 dropped GPU records of ranks 0-1: they had not finished" in notes


def test_filters_apply_to_gpu_work(mpi, program, veritrace):
    Path("rules").write_text("CUDA on\nACTIVITY CUDA OFF\nACTIVITY GPU_Copy OFF\nSYMBOL node OFF\n")
    trace = mpi.run(program, ranks=1, preload="VT", env={"VT_CONFIG": "rules"}).trace
    assert [(row["function"], row["call"], row["range"])
            for row in veritrace.csv("gpu", "--view", "work", trace)] == [
        ("foreign", "", ""), (AXPY, "", "solve"), ("memset", "", "")]


def test_streams_without_end_share_tracks(mpi, program, veritrace):
    trace = mpi.run(program, ranks=1, args=["streams"], preload="VT", env={"VT_CUDA": 1}).trace
    rows = veritrace.csv("gpu", "--view", "streams", trace)
    assert len(rows) == 129
    assert (rows[0]["name"], rows[0]["count"]) == ("GPU 1 other streams", 300 - 128)


def test_a_killed_job_keeps_its_gpu_work(mpi, program, veritrace):
    result = mpi.run(program, ranks=1, args=["killed"], preload="VT", env={"VT_CUDA": 1},
                     check=False)
    assert result.returncode != 0
    assert calls(veritrace, result.trace, "GPU_Kernel")["early"] == 1


@pytest.mark.parametrize("how", ["abort", "terminate", "stop", "kill"])
def test_a_hung_kernel_is_named_and_holds_nothing_back(mpi, program, veritrace, how):
    result = mpi.run(program, ranks=1, args=["hang", how], preload="VT", check=False,
                     env={"VT_CUDA": 1, "VT_STOPFILE_NAME": "stop"})
    assert result.returncode != 0
    assert calls(veritrace, result.trace, "GPU_Kernel") == {"finished": 100, "beside": 1}
    assert ("stuck had not finished on the GPU of rank 0 when last seen (on rank 0: GPU 1, "
            "stream 7, with 1 more waiting behind it)") in veritrace("gpu", result.trace).stderr


def test_early_work_is_kept_and_impossible_times_are_counted(mpi, program, veritrace):
    trace = mpi.run([veritrace.path, "record", "--cuda", program, "early"], ranks=1).trace
    work = veritrace.csv("gpu", "--view", "work", trace)
    assert [(row["function"], row["duration"] / UNIT, row["call"]) for row in work] == [
        ("before", pytest.approx(10, abs=0.1), "cudaLaunchKernel"),
        ("long", pytest.approx(3500, abs=1), ""),
        ("after", pytest.approx(10, abs=0.1), "cudaLaunchKernel")]
    [init] = [row for row in veritrace.csv("events", trace) if row["function"] == "MPI_Init"
              and row["kind"] == "call"]
    assert work[0]["launch_time"] < work[0]["time"] < init["time"] - 10 * UNIT
    assert [row["detail"].split(" lacks ")[1] for row in veritrace.csv("verify", trace)
            if row["status"] != "ok"] == [
        "3 dropped GPU records of rank 0: CUPTI gave them times that cannot be true"]


@pytest.mark.parametrize("launched, start", [(0, 10**12), (5000, 1)], ids=["late", "early"])
def test_verify_notices_impossible_times(veritrace, launched, start):
    trace = Trace(1, bare=True)
    trace[0].put("GPU_LAUNCH", at=launched, values=[5])
    track = trace[0].thread(GPU)
    with track.inside("kernel", start, start + 1, group="GPU_Kernel"):
        track.put("GPU_WORK", 0, 0, 1, 1, values=[5])
    result = veritrace("verify", trace.write(), check=False)
    assert result.returncode == 1 and "GPU work at a time that cannot be true: 1" in result.stdout


def test_cuda_calls_inside_mpi_hide_no_wait(mpi, program, stand_in, veritrace):
    layer = mpi.compile("programs/gpu_aware.c", shared=True, flags=[f"-I{ROOT}", stand_in])
    trace = mpi.run(program, args=["polls"], preload=["VT", layer], env={"VT_CUDA": 1}).trace
    sends = [row["time"] for row in veritrace.csv("events", trace) if row["kind"] == "send"]
    begins = {}
    for row in veritrace.csv("events", "--ranks", 1, trace):
        begins.setdefault(row["function"], row["time"])
    # Of a polling loop only the time inside the polls is waiting, and that part varies by machine.
    loop = sends[0] - begins["MPI_Test"]
    (polls,) = [row["self_s"] for row in veritrace.csv("functions", "--ranks", 1, trace)
                if row["function"] == "MPI_Test"]
    assert polls > loop / 2
    assert {row["function"]: row["seconds"] for row in veritrace.csv("waits", trace)
            if row["kind"] == "late_sender"} == pytest.approx(
        {"MPI_Test": min(polls, loop), "MPI_Recv": sends[1] - begins["MPI_Recv"]}, abs=0.02)
    assert calls(veritrace, trace, "CUDA") == {"cudaStreamSynchronize": 1}
    times = {row["name"]: row["seconds"] for row in veritrace.csv("summary", trace)}
    assert times["waiting"] > 0.3 and times["mpi"] > 0.3


def test_an_older_cupti_is_tried_if_the_newest_fails(mpi, program, veritrace):
    newest = mpi.compile("programs/too_new.c", shared=True, name="libcupti.so.13",
                         flags=[f"-I{ROOT}", "-Wl,-soname,libcupti.so.13"])
    result = mpi.run(program, ranks=1, args=["streams"], preload=["VT", newest],
                     env={"VT_CUDA": 1})
    assert warnings(result) == []
    assert calls(veritrace, result.trace, "GPU_Kernel") == {"short": 300}


def test_cupti_is_left_alone_unless_asked_for(mpi, program, veritrace):
    result = mpi.run(program, ranks=1, preload="VT")
    assert "CUDA" not in result.stderr
    assert calls(veritrace, result.trace, "CUDA") == {}


@pytest.mark.parametrize("env, cause", [
    ({"VT_CUPTI_LIBRARY": "/absent.so"}, "cannot load CUPTI-LIBRARY: /absent.so"),
    ({"VT_CUPTI_LIBRARY": "libm.so.6"}, "has no cuptiGetVersion"),
    ({"STAND_IN_REFUSAL": 39}, "another tool is using CUPTI"),
    ({"STAND_IN_VERSION": 140000, "VT_CUPTI_LIBRARY": "libcupti.so.12"},
     "CUPTI 140000 are newer than this VeriTrace")],
    ids=["absent", "foreign", "taken", "newer"])
def test_a_failure_is_one_line_and_the_run_goes_on(mpi, program, veritrace, env, cause):
    result = mpi.run(program, preload="VT", env={"VT_CUDA": "on"} | env)
    [warning] = warnings(result)
    assert warning.startswith("CUDA activity is not recorded: ") and cause in warning
    assert result.stdout.count("done") == 2
    assert "lacks the GPU work of ranks 0-1" in veritrace("summary", result.trace).stdout


def has_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


@pytest.mark.skipif(has_driver(), reason="there is an NVIDIA driver")
def test_without_a_driver(mpi, veritrace):
    """With NVIDIA's own CUPTI, if that is installed."""
    result = mpi.run(mpi.compile("mpi-examples/imbalance.c"), preload="VT", env={"VT_CUDA": "on"})
    assert warnings(result) == [
        "CUDA activity is not recorded: there is no NVIDIA driver (libcuda.so.1)"]
    veritrace("verify", result.trace)


def test_our_declarations_agree_with_the_headers():
    folders = [CUDA / "include", CUDA / "extras/CUPTI/include"]
    if not any((folder / "cupti.h").exists() for folder in folders):
        pytest.skip("no CUPTI headers; set CUDA_HOME")
    job.run(["cc", "-fsyntax-only", f"-I{ROOT}", *(f"-I{folder}" for folder in folders),
             Path(__file__).parent / "programs/layout.c"], env=environment())
