"""The tarball is complete, builds the plain way, and installs a prefix that stands alone."""

import os
import shutil
import subprocess
import tarfile

import pytest

from harness import ROOT, job
from harness.mpi import Mpi, find_mpis
from harness.paths import environment

BUILD_TIMEOUT_SECONDS = 900
ONLY_IN_THE_REPOSITORY = {".gitignore", ".gitattributes"}


def run(*command, cwd):
    return job.run(command, cwd=cwd, env=environment(), timeout=BUILD_TIMEOUT_SECONDS)


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    if not (ROOT / "configure").exists():
        pytest.skip("there is no configure script: run scripts/build")
    configured = [ROOT / "build" / name for name in find_mpis()]
    build = next((path for path in configured if (path / "Makefile").exists()), None)
    if not build:
        pytest.skip("there is no configured build folder: run scripts/build")
    run("make", "dist", "distdir=veritrace-test", cwd=build)
    return shutil.move(build / "veritrace-test.tar.gz", folder)


@pytest.fixture(scope="module")
def release(tarball, tmp_path_factory):
    """An MPI and a prefix built for it alone, with nothing optional, from sources now deleted."""
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(tarball) as archive:
        archive.extractall(folder)
    source = folder / "veritrace-test"
    mpi = Mpi(find_mpis()[-1], folder / "compiled")
    optional = [line.split("[")[1].split("]")[0]
                for line in (source / "configure.ac").read_text().splitlines()
                if line.startswith("VT_OPTIONAL(")]
    run("./configure", f"MPICC={mpi.command('mpicc')}", f"--prefix={folder}/prefix", "CFLAGS=-O0",
        "--without-nvtx", *(f"--without-{name}" for name in optional), cwd=source)
    jobs = f"-j{os.environ.get('JOBS', os.cpu_count())}"
    run("make", jobs, cwd=source)
    run("make", jobs, "check", "VERBOSE=1", cwd=source)
    run("make", "install", cwd=source)
    shutil.rmtree(source)
    return mpi, folder / "prefix"


def test_the_tarball_holds_every_file(tarball):
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, text=True)
    if not (ROOT / ".git").exists() or listing.returncode != 0:
        pytest.skip("this is not a git checkout")
    tracked = {name for name in listing.stdout.split("\0") if (ROOT / name).is_file()}
    with tarfile.open(tarball) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    assert sorted(tracked - packed - ONLY_IN_THE_REPOSITORY) == []
    assert [name for name in packed if name.endswith((".o", ".pyc", ".trs"))] == []


def test_the_prefix_traces_without_the_sources(release):
    mpi, prefix = release
    veritrace = prefix / "bin/veritrace"
    result = mpi.run([veritrace, "record", mpi.compile("mpi-examples/halo.c")], args=[50])
    run(veritrace, "verify", result.trace, cwd=".")
    messages = run(veritrace, "messages", "--format", "csv", result.trace, cwd=".").stdout
    assert [line.split(",")[:4] for line in messages.splitlines()[1:]] == [
        ["0", "1", "50", "204800"], ["1", "0", "50", "204800"]]


def test_the_prefix_checks_without_the_sources(release):
    mpi, prefix = release
    result = mpi.run(mpi.compile("mpi-examples/wrong/root_mismatch.c"), check=False,
                     preload=prefix / "lib/libVTmc.so")
    assert result.returncode != 0
    assert "ERROR: GLOBAL:COLLECTIVE:ROOT_MISMATCH: error" in result.stderr


def test_a_build_without_nvtx_says_so(release):
    _, prefix = release
    assert "NVTX: no" in run(prefix / "bin/veritrace", "--version", cwd=".").stdout
