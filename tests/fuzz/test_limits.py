"""Input beyond the limits in docs/analysis.md is refused at once, within 500 MB."""

import struct
import zlib
from pathlib import Path

import pytest

from analyzer import planted

MEGABYTES = 500
HUGE = 40 << 20


def refusal(veritrace, *args):
    result = veritrace.limited(*args, megabytes=MEGABYTES, check=False, timeout=60)
    assert result.returncode in (1, 2), result
    return result.stderr


@pytest.mark.parametrize("head, filler, count, message", [
    ("", "[", 1_000_000, "nested"),
    ('{"rocprofiler-sdk-tool": "', "x", HUGE, "longer than 16 MB"),
    ("Kind,Start_Timestamp", ",", HUGE, "longer than 16 MB"),
    ('Kind,"', "x", HUGE, "longer than 16 MB"),
], ids=["json-depth", "json-string", "csv-cells", "csv-cell"])
def test_imports(veritrace, head, filler, count, message):
    Path("in.csv").write_text(head + filler * count)
    error = refusal(veritrace, "import", "in.csv", "-o", "out.stf")
    Path("in.csv").unlink()
    assert "in.csv" in error and message in error
    assert not Path("out.stf").exists()


@pytest.mark.parametrize("opening", ["(", "!"])
def test_the_depth_of_a_filter(veritrace, opening):
    trace = planted.Trace(1).write()
    assert "deep" in refusal(veritrace, "functions", trace, "--filter",
                             "funcfilter(" + opening * 100_000)


def test_a_long_filter_is_not_deep(veritrace):
    trace = planted.Trace(1).write()
    rows = veritrace.csv("functions", trace, "--filter",
                         "funcfilter(" + "ALL&&" * 25_000 + "fg(MPI_Init))")
    assert [row["function"] for row in rows] == ["MPI_Init"]


def test_endless_settings(mpi):
    result = mpi.run(mpi.compile("tests/scale/programs/ring.c"), args=[1], preload="VTmc",
                     env={"VT_CONFIG": "/dev/zero", "VT_CHECK_SUPPRESSIONS": "/dev/zero"})
    assert "configuration file /dev/zero: File too large" in result.stderr
    assert "suppression file /dev/zero: File too large" in result.stderr


def test_the_number_of_ranks(veritrace):
    Path("many.stf").write_bytes(planted.index_frame(2**21 + 1))
    assert "many.stf has more than 2097152 ranks" in refusal(veritrace, "summary", "many.stf")


def chunk(rank, stream, shapes, claimed_size):
    payload = zlib.compress(shapes)
    return planted.sealed(struct.pack(
        "<4sHBxQIII4xQQQ5I", b"VTck", 1, 1, planted.RUN, rank, stream, 0, 0, 0, 0, claimed_size, 0,
        len(payload), 0, zlib.crc32(payload))) + payload


@pytest.mark.parametrize("streams, size", [(1, 2**32 - 1), (300, 2**26)], ids=["one", "many"])
def test_chunks_that_claim_too_much(veritrace, streams, size):
    trace = planted.Trace(1).write()
    with trace.open("ab") as out:
        out.writelines(chunk(0, 2 + i, bytes(100), size) for i in range(streams))
    result = veritrace.limited("summary", trace, megabytes=MEGABYTES, timeout=60)
    assert "planted.stf is damaged" in result.output and "MPI" in result.stdout


def test_the_depth_of_calls(veritrace):
    trace = planted.Trace(1, bare=True)
    trace[0].enter("deeper", 0)
    trace[0].enter("deeper", 0)
    trace[0].shapes += trace[0].shapes[-1:] * 2**23
    trace[0].values += bytes(2**23)
    result = veritrace.limited("functions", trace.write(), megabytes=MEGABYTES, timeout=60)
    assert "planted.stf" in result.stderr and "deeper" in result.stdout
