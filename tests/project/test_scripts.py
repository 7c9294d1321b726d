"""scripts/setup and scripts/test, in a copy of scripts/ whose helpers are stand-ins."""

import os
import shutil
from pathlib import Path

import pytest

from harness import ROOT, job
from harness.paths import environment

on_debian = pytest.mark.skipif("ID=debian" not in Path("/etc/os-release").read_text().split(),
                               reason="packages are installed on Debian only")


def stand_in(path, body):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{body}\n")
    Path(path).chmod(0o755)


def run(*command):
    settings = {"PATH": f"{Path.cwd()}/bin:{os.environ['PATH']}", "VERITRACE_PACKAGES": "",
                "JOBS": 1}
    return job.run(command, env=environment(settings), check=False)


@pytest.fixture(autouse=True)
def machine_without_mpich_and_lammps(work_in_the_test_folder):
    shutil.copytree(ROOT / "scripts", "scripts")
    stand_in("bin/dpkg-query", 'case $4 in mpich | lammps) exit 1 ;; *) echo "ii " ;; esac')
    stand_in("bin/apt-get", 'echo "$@" >>apt-calls')
    stand_in("bin/micromamba", "exit 1")


@on_debian
@pytest.mark.parametrize("purpose, missing", [("install", "mpich"), ("test", "mpich lammps")])
def test_root_gets_the_missing_packages(purpose, missing):
    stand_in("bin/id", "echo 0")
    assert run("scripts/setup", purpose).returncode == 0
    assert Path("apt-calls").read_text().splitlines()[1:] == [
        f"install -y --no-install-recommends -o DPkg::Lock::Timeout=300 {missing}"]


@on_debian
@pytest.mark.parametrize("script", [["scripts/install", "prefix"], ["scripts/demo"]])
def test_others_get_the_command_to_run(script):
    stand_in("bin/id", "echo 1000")
    result = run(*script)
    assert result.returncode == 1
    assert result.stderr.splitlines()[1:] == [
        "  sudo sh -c 'apt-get update && apt-get install -y --no-install-recommends mpich'"]
    assert not Path("apt-calls").exists()


def test_a_copied_tree_needs_no_autotools_for_the_gpu_tests():
    for tool in ("dirname", "nproc", "touch", "mkdir", "cat", "tr"):
        Path("bin", tool).symlink_to(shutil.which(tool))
    for tool in ("bin/nvidia-smi", "bin/nvcc", "bin/mpicc.mpich", "bin/python3"):
        stand_in(tool, "true")
    stand_in("configure", "echo reached; exit 1")
    generated = ["aclocal.m4", "configure", "autoconfig.h.in", "Makefile.in"]
    for name in generated:
        Path(name).touch()
        os.utime(name, (1, 1))
    result = job.run(["scripts/test-gpu"], env={"PATH": f"{Path.cwd()}/bin"}, check=False)
    assert "reached" in result.stderr
    times = [Path(name).stat().st_mtime_ns for name in ["bin/nvcc", *generated]]
    assert times == sorted(times)


PASSING = {"lint": "echo PASS: flake8", "unit": "100%: Checks: 3, Failures: 0, Errors: 0",
           "pytest": "def test_a(): pass"}


@pytest.mark.parametrize("changes, summary", [
    ({}, "5 passed, 0 failed"),
    ({"lint": "exit 2", "unit": "33%: Checks: 3, Failures: 1, Errors: 1",
      "pytest": "def test_a(): assert False\ndef test_b(): pytest.skip()"},
     "1 passed, 4 failed, 1 skipped"),
])
def test_the_last_line_counts_everything(changes, summary):
    stages = PASSING | changes
    stand_in("scripts/setup", "")
    stand_in("scripts/build", "")
    stand_in("scripts/lint", stages["lint"])
    stand_in("bin/make", f"""mkdir -p "$4/tests" && cd "$4" && touch config.log
                             echo "{stages['unit']}" >tests/test_unit.log
                             echo PASS: tests/test_unit""")
    Path("build").mkdir()
    Path("test_it.py").write_text(f"import pytest\n{stages['pytest']}\n")
    result = run("scripts/test")
    assert result.stdout.splitlines()[-1] == summary
    assert result.returncode == (1 if changes else 0)
