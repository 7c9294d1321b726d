"""Where blocks go, and what happens when they cannot."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from collector import steps

MANY = 2_000_000
UNCOMPRESSED = {"VT_COMPRESSION": "none"}
# Otherwise one rank may use up the room while the other has no core.
FILLING = UNCOMPRESSED | {"KEEP_PACE": 1}
# The file is cut between two blocks, so large ones would blur its size.
QUOTA = FILLING | {"DISK_ROOM": 2_000_000, "DISK_QUOTA": 1, "VT_MEM_BLOCKSIZE": "32KB"}


@pytest.fixture
def run(mpi):
    def run_steps(count, env, preload="VT"):
        result = mpi.run(steps.program(mpi), args=[count, "well"], preload=preload, env=env)
        assert result.stdout.count("finished") == 2
        return result
    return run_steps


def assert_incomplete(veritrace, result, cause):
    [warning] = steps.warnings(result)
    assert cause in warning
    kept = steps.calls(veritrace, result.trace)
    assert all(1000 < kept[rank] < MANY for rank in (0, 1))
    assert "incomplete" in veritrace("summary", result.trace).output


def test_a_full_disk(mpi, run, veritrace):
    disk = mpi.compile("programs/full_disk.c", shared=True)
    result = run(MANY, FILLING | {"DISK_ROOM": 600_000}, preload=["VT", disk])
    assert_incomplete(veritrace, result, "No space left on device")


def test_a_quota_is_given_back(mpi, run, veritrace):
    disk = mpi.compile("programs/full_disk.c", shared=True)
    spare = Path("spare").resolve()
    spare.mkdir()
    result = run(MANY, QUOTA | {"TMPDIR": spare}, preload=["VT", disk])
    assert_incomplete(veritrace, result, "Disk quota exceeded")
    assert "damaged" not in veritrace("summary", result.trace).output
    [data] = [file for file in Path().glob("*.stf.*") if ".live." not in file.name]
    assert 500_000 < data.stat().st_size < 1_300_000
    assert f"as {spare / data.name};" in result.stderr
    cut = steps.calls(veritrace, result.trace)
    shutil.copyfile(spare / data.name, data)
    assert data.stat().st_size >= 2_000_000
    assert "damaged" not in veritrace("summary", result.trace).output
    assert sum(steps.calls(veritrace, result.trace).values()) > 1.3 * sum(cut.values())


def test_a_single_file_gives_a_quota_back_beside_an_earlier_copy(mpi, run):
    disk = mpi.compile("programs/full_disk.c", shared=True)
    earlier = Path("spare/steps.single.stf").resolve()
    earlier.parent.mkdir()
    earlier.write_text("earlier")
    result = run(MANY, QUOTA | {"TMPDIR": earlier.parent, "VT_LOGFILE_FORMAT": "SINGLESTF"},
                 preload=["VT", disk])
    assert "Disk quota exceeded" in result.stderr
    assert 500_000 < Path(earlier.name).stat().st_size < 1_300_000
    [copy] = earlier.parent.glob(f"{earlier.name}.*")
    assert copy.stat().st_size >= 2_000_000 and earlier.read_text() == "earlier"


@pytest.mark.parametrize("env, output_kb", [({}, 3000), ({"VT_LOGFILE_MIN_FREE": "6MB"}, 5900)],
                         ids=["default", "set"])
def test_the_last_free_space_is_the_programs(mpi, veritrace, env, output_kb):
    Path("disk").mkdir()
    in_namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=8m none disk"
    if subprocess.run([*in_namespace, mount], capture_output=True).returncode != 0:
        pytest.skip("cannot mount a small file system")
    script = f'{mount} && "$@" && head -c {output_kb}K /dev/zero >disk/output && cp disk/steps* .'
    result = mpi.run(steps.program(mpi), args=[MANY, "well"], preload="VT",
                     env=FILLING | env | {"VT_LOGFILE_PREFIX": "disk"},
                     wrapper=[*in_namespace, script, "sh"])
    assert_incomplete(veritrace, result, "LOGFILE-MIN-FREE")
    assert "damaged" not in veritrace("summary", result.trace).output


def test_a_limit_on_file_size(run, veritrace):
    result = run(MANY, FILLING | {"FILE_SIZE_LIMIT": 300_000})
    assert_incomplete(veritrace, result, "File too large")


def test_blocks_run_out_without_autoflush(run, veritrace):
    result = run(MANY, {"VT_AUTOFLUSH": "off", "VT_MEM_MAXBLOCKS": 3})
    assert_incomplete(veritrace, result, "all 3 blocks are full")


@pytest.mark.parametrize("env", [{"VT_AUTOFLUSH": "off"}, {"VT_MEM_OVERWRITE": "on"}],
                         ids=["unflushed", "ring"])
def test_a_flush_frees_its_blocks(run, veritrace, env):
    result = run(500_000, env | {"VT_MEM_BLOCKSIZE": "8KB", "VT_MEM_MAXBLOCKS": 40,
                                 "FLUSH_EVERY": 5000})
    assert steps.warnings(result) == []
    assert steps.calls(veritrace, result.trace) == {0: 500_001, 1: 500_000}
    veritrace("verify", result.trace)


def test_a_disk_without_room_keeps_the_earlier_trace_in_place(run, veritrace):
    run(10, {})
    [warning] = steps.warnings(run(20, {"VT_LOGFILE_MIN_FREE": "1000000GB"}))
    assert "LOGFILE-MIN-FREE" in warning and "without a trace" in warning
    assert steps.calls(veritrace, "steps.stf")[1] == 10


def test_an_unwritable_folder(run):
    Path("file").touch()
    [warning] = steps.warnings(run(50_000, {"VT_LOGFILE_PREFIX": "file/traces"}))
    assert "file/traces/steps.stf: Not a directory" in warning


def test_memory_does_not_grow_with_the_run(run, veritrace):
    def peak(count):
        result = run(count, UNCOMPRESSED)
        assert steps.calls(veritrace, result.trace) == {0: count + 1, 1: count}
        return max(map(int, re.findall(r"finished with (\d+) KB", result.stdout)))

    # The longer run records 20 MB more in each rank.
    assert peak(5_500_000) - peak(500_000) < 5000


@pytest.mark.parametrize("env, files", [
    ({}, r"steps.prot steps.stf steps.stf.\w{8}.\S+.0"),
    ({"VT_LOGFILE_NAME": "a b", "VT_LOGFILE_PREFIX": "out", "VT_COMPRESSION": "zlib",
      "VT_MEM_BLOCKSIZE": "8KB", "VT_STF_PROCS_PER_FILE": 1},
     r"out/a b.prot out/a b.stf out/a b.stf.\S+.0 out/a b.stf.\S+.1"),
    ({"VT_LOGFILE_FORMAT": "stfsingle", "VT_AUTOFLUSH": "off"}, "steps.prot steps.single.stf"),
], ids=["default", "named", "single"])
def test_files(run, veritrace, env, files):
    result = run(100_000, env)
    found = sorted(str(file) for file in Path().rglob("*") if file.is_file())
    assert re.fullmatch(files, " ".join(found))
    assert steps.warnings(result) == []
    assert steps.calls(veritrace, found[1]) == {0: 100_001, 1: 100_000}
    veritrace("verify", found[1])


def test_a_bad_value_is_named_once_and_verbose_0_prints_nothing_else(run):
    Path("config").write_text("VERBOSE 0\nMEM-BLOCKSIZE lots\n")
    [line] = run(1, {"VT_CONFIG": "config"}).stderr.splitlines()
    assert "config:2" in line and "lots" in line
