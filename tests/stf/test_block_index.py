"""A reader goes by the block indexes of a file, and scans it where they do not hold."""

import re
import shutil
import signal
import struct
import zlib
from pathlib import Path

import pytest

from faults import victim
from harness import PREFIX, job
from harness.paths import environment

STEPS = 600
ENTRY, HEADER = 100, 96


@pytest.fixture(scope="module")
def recorded(mpi, tmp_path_factory):
    """Two ranks that share a file, each with several indexes."""
    return mpi.run(victim.program(mpi), args=[STEPS], preload="VT",
                   env=victim.SMALL_BLOCKS | {"VT_COMPRESSION": "none"},
                   cwd=tmp_path_factory.mktemp("indexed")).folder


@pytest.fixture
def file(recorded):
    shutil.copytree(recorded, ".", dirs_exist_ok=True)
    [data] = Path().glob("victim.stf.*")
    return data


def chunk_size(data, at):
    return HEADER + sum(struct.unpack_from("<2I12x2I", data, at + 64))


def frames(data, at=0):
    """The offsets of the chunks, and the offset and count of each index, as docs/format.md says."""
    chunks, indexes = [], []
    while at < len(data):
        if data[at:at + 4] == b"VTix":
            [count] = struct.unpack_from("<I", data, at + 8)
            indexes.append((at, count))
            at += 24 + count * ENTRY
        else:
            assert data[at:at + 4] == b"VTck"
            chunks.append(at)
            at += chunk_size(data, at)
    return chunks, indexes


def assert_all_listed(data, start=0):
    chunks, indexes = frames(data, start)
    entries = [data[at + 12 + i * ENTRY:at + 12 + (i + 1) * ENTRY]
               for at, count in indexes for i in range(count)]
    assert sorted(entries) == sorted(struct.pack("<Q", at) + data[at + 4:at + HEADER]
                                     for at in chunks)
    return indexes


def unlisted_part(data):
    """Of the bytes. The chunks of a rank that was held up are larger, so their number misleads."""
    chunks, indexes = frames(data)
    listed = {struct.unpack_from("<Q", data, at + 12 + i * ENTRY)[0]
              for at, count in indexes for i in range(count)}
    return sum(chunk_size(data, at) for at in chunks if at not in listed) / len(data)


def bytes_read(mpi, veritrace, *words):
    """What a command reads of the trace if it fails on a flag, right after opening it."""
    counter = mpi.compile("programs/count_reads.c", shared=True)
    result = veritrace(*words, "--ranks", "999", check=False, env={"LD_PRELOAD": counter})
    assert result.returncode == 2, result
    return int(re.search(r"pread (\d+)", result.stderr)[1])


def test_opening_reads_the_indexes_only(mpi, veritrace, file):
    assert len(assert_all_listed(file.read_bytes())) >= 4
    assert bytes_read(mpi, veritrace, "functions", "victim.stf") < file.stat().st_size / 10
    assert victim.traced(veritrace, "victim.stf") == victim.finished()
    veritrace("verify", "victim.stf")


def test_tools_write_indexes_too(veritrace, file):
    stftool = [PREFIX / "bin/stftool", "victim.stf", "--convert"]
    job.run([*stftool, "one.single.stf"], env=environment())
    job.run([*stftool, "two.stf", "--stf-procs-per-file=1"], env=environment())
    veritrace("idealize", "victim.stf", "-o", "ideal.stf")
    for name in ("one.single.stf", "ideal.stf"):
        assert_all_listed(Path(name).read_bytes(), 32)
    assert [len(assert_all_listed(part.read_bytes())) >= 2
            for part in Path().glob("two.stf.*")] == [True, True]


def test_one_writer_of_a_file_left_no_last_index(mpi, veritrace, file):
    data = file.read_bytes()
    data = data[:frames(data)[1][-1][0]]
    file.write_bytes(data)
    assert bytes_read(mpi, veritrace, "functions", "victim.stf") < (
        2 * unlisted_part(data) + 0.15) * len(data)
    assert victim.traced(veritrace, "victim.stf") == victim.finished()
    veritrace("verify", "victim.stf")


def test_a_killed_job_is_read_by_its_indexes_and_a_scan_of_the_rest(mpi, veritrace):
    env = victim.SMALL_BLOCKS | {"VT_COMPRESSION": "none", "PAUSE_AT": STEPS}
    with mpi.start(victim.program(mpi), args=[STEPS], preload="VT", env=env) as running:
        running.wait_for_output("paused", 2)
        running.signal_ranks(signal.SIGKILL, [0])
        running.wait()
    [file] = [name for name in Path().glob("victim.stf.*") if ".live." not in name.name]
    data = file.read_bytes()
    unlisted = unlisted_part(data)
    assert unlisted > 0 and frames(data)[1]
    assert bytes_read(mpi, veritrace, "functions", "victim.stf") < (
        2 * unlisted + 0.15) * len(data)
    assert victim.traced(veritrace, "victim.stf") == victim.finished()
    veritrace("verify", "victim.stf")


def reseal(data, at, count):
    for entry in range(at + 12, at + 12 + count * ENTRY, ENTRY):
        struct.pack_into("<I", data, entry + 96, zlib.crc32(b"VTck" + data[entry + 8:entry + 96]))
    end = at + 16 + count * ENTRY
    struct.pack_into("<I", data, end, zlib.crc32(data[at:end]))


# What is added to the field at an offset within an entry.
LIES = {"earlier": (0, -1), "later": (0, 1), "beyond": (4, 2**31), "run": (12, 1), "rank": (20, 1),
        "no such rank": (20, 2**30), "stream": (24, 5), "number": (28, 1), "shorter": (68, -1),
        "start": (36, 9), "raw size": (60, 1), "checksum": (76, 1)}


def wrong_indexes(sound):
    at, count = frames(sound)[1][1]
    for offset in (0, 4, 8, 500, 12 + count * ENTRY, 16 + count * ENTRY, 23 + count * ENTRY):
        data = bytearray(sound)
        data[at + offset] ^= 16
        yield f"byte {offset}", data
    for lie, (offset, change) in LIES.items():
        data = bytearray(sound)
        field = at + 12 + count // 2 * ENTRY + offset
        struct.pack_into("<I", data, field,
                         (struct.unpack_from("<I", data, field)[0] + change) % 2**32)
        reseal(data, at, count)
        yield lie, data
    yield "cut", sound[:-5]


def test_a_damaged_or_lying_index_loses_nothing(veritrace, file):
    for fault, data in wrong_indexes(file.read_bytes()):
        file.write_bytes(data)
        assert victim.traced(veritrace, "victim.stf") == victim.finished(), fault
        result = veritrace("verify", "victim.stf", check=False)
        assert result.returncode == 1 and f"{file.name} is damaged" in result.stdout, fault


@pytest.mark.parametrize("offset", [33, HEADER + 1], ids=["header", "payload"])
def test_a_damaged_chunk_is_named_when_it_is_read(veritrace, file, offset):
    data = bytearray(file.read_bytes())
    chunks, indexes = frames(data)
    chunk = next(at for at in chunks[len(chunks) // 2:] if data[at + 20] != 0)
    data[chunk + offset] ^= 1
    file.write_bytes(data)
    commands = [["functions", "--by-rank"], ["messages"], ["waits"]]
    by_index = [veritrace(*command, "victim.stf") for command in commands]
    assert all(f"{file.name} is damaged: the block at byte {chunk} " in result.stderr
               for result in by_index)
    assert veritrace("verify", "victim.stf", check=False).returncode == 1
    for at, count in indexes:
        data[at:at + 24 + count * ENTRY] = bytes(24 + count * ENTRY)
    file.write_bytes(data)
    assert [result.stdout for result in by_index] == [
        veritrace(*command, "victim.stf").stdout for command in commands]
