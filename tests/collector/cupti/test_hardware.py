"""CUDA activity on a real GPU. scripts/test-gpu runs this, and then a missing GPU is a failure."""

import os
import shutil
from collections import Counter

import pytest

from collector.nvtx.support import nvtx_flags, warnings
from harness import ROOT, job
from harness.paths import environment

STEPS = 20
INTERIOR, EDGES = (f"relax_{part}(double const*, double*)" for part in ("interior", "edges"))
CLOCK_ERROR = 100e-6  # between the GPU's clock and the host's

pytestmark = pytest.mark.skipif("VERITRACE_GPU" not in os.environ,
                                reason="needs an NVIDIA GPU: run scripts/test-gpu")


def test_the_example(mpi, veritrace, tmp_path):
    nvtx_flags()
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    nvcc = shutil.which("nvcc") or shutil.which(f"{toolkit}/bin/nvcc") or pytest.fail("no nvcc")
    job.run([nvcc, "-ccbin", mpi.command("mpicxx"), "-o", "jacobi",
             ROOT / "mpi-examples/jacobi.cu"], env=environment())
    plain = mpi.run(tmp_path / "jacobi", args=[STEPS])
    traced = mpi.run([veritrace.path, "record", "--cuda", tmp_path / "jacobi", STEPS])
    assert sorted(traced.stdout.splitlines()) == sorted(plain.stdout.splitlines())
    assert warnings(traced) == []
    veritrace("verify", traced.trace)

    work = veritrace.csv("gpu", "--view", "work", "--ranks", 1, traced.trace)
    assert Counter((row["function"], row["range"]) for row in work) == {
        (INTERIOR, "step"): STEPS, (EDGES, "step"): STEPS, ("memset", ""): 1,
        ("copy host to device", "exchange"): 2 * STEPS, ("copy host to device", ""): 1,
        ("copy device to host", "exchange"): 2 * STEPS, ("copy device to host", ""): 1}
    streams = veritrace.csv("gpu", "--view", "streams", "--ranks", 1, traced.trace)
    assert {row["name"].split()[-1]: row["count"] for row in streams} == {
        "(interior)": STEPS, "(edges)": 5 * STEPS + 3}
    assert {row["range"]: row["gpu_operations"]
            for row in veritrace.csv("ranges", "--ranks", 1, traced.trace)} == {
        "step": 6 * STEPS, "exchange": 4 * STEPS}

    steps = [row for row in veritrace.csv("events", "--ranks", 1, traced.trace)
             if (row["kind"], row["function"]) == ("range", "step")]
    kernels = [row for row in work if row["function"] == INTERIOR]
    for step, kernel in zip(steps, kernels, strict=True):
        assert step["time"] <= kernel["launch_time"] <= kernel["time"] + CLOCK_ERROR
        assert kernel["time"] + kernel["duration"] <= step["time"] + step["duration"] + CLOCK_ERROR
