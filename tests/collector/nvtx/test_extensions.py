"""NVTX's payload schemas, scopes and counters."""

from pathlib import Path

import pytest

from collector.nvtx.support import attributes, nvtx_flags, warnings


@pytest.fixture(scope="module")
def program(mpi):
    flags = nvtx_flags()
    if not (Path(flags[1]) / "nvtx3/nvToolsExtCounters.h").exists():
        pytest.skip("the NVTX headers are older than CUDA 13")
    return mpi.compile("programs/extensions.c", flags=flags)


@pytest.fixture(scope="module")
def trace(mpi, program, tmp_path_factory):
    result = mpi.run(program, preload="VT", cwd=tmp_path_factory.mktemp("extensions"))
    assert warnings(result) == []
    return result.trace


@pytest.fixture(scope="module")
def events(trace, veritrace):
    return veritrace.csv("events", "--ranks", 1, trace)


def test_payloads_are_read_by_their_schemas(events):
    assert attributes(events, "static") == [
        ("entry0", 65), ("point.x", -3), ("point.y", 1.5), ("modes[0]", "read|write"),
        ("modes[1]", "none"), ("modes[2]", 8), ("inline", "full"), ("pointer", "a😀"),
        ("half", -2.5), ("device", "0x10")]
    assert attributes(events, "cut short") == [("entry0", 65), ("point.x", -3)]
    assert attributes(events, "packed") == [("x", 1), ("y", 0.5)]
    assert attributes(events, "plain text") == [("payload", "hello")]
    assert attributes(events, "dynamic") == [("count", 2), ("items[0]", -1), ("items[1]", 300),
                                             ("text", "ok"), ("which", 1), ("choice.real", 0.75)]


def test_events_that_consist_of_payloads(events):
    assert [(row["kind"], row["function"]) for row in events if row["colour"] == "#ff0000ff"] == [
        ("range", "pushed"), ("range", "started"), ("mark", "marked")]
    assert attributes(events, "pushed") == [("step", 1), ("payload", -5)]
    assert attributes(events, "started") == [("step", 1), ("payload", -5)]


def test_scopes_form_a_tree_with_counters(trace, veritrace):
    rows = veritrace.csv("scopes", trace)
    assert [(row["depth"], row["scope"], row["meaning"], row["counters"]) for row in rows] == [
        (0, "rack[2]", "", ""),
        (1, "node", "", "queue"),
        (2, "CPU[NUMA_HW:0:12]", "NUMA node 0, core 12", ""),
        (2, "GPU[CUDAID:1]", "CUDA device 1", "board.power, board.heat"),
        (1, "node 2", "", ""),
        (2, r"a\/b\[0\]", "", "")]
    assert {(row["domain"], row["ranks"]) for row in rows} == {("app", 2)}
    assert rows[3]["path"] == "rack[2]/node/GPU[CUDAID:1]"


def test_each_invalid_attribute_fails_with_one_warning(mpi, program, veritrace):
    result = mpi.run(program, ranks=1, args=["misuse"], preload="VT")
    expected = [
        '"open[1": a \'[\' is not closed', '"close]": only a \'/\' may follow',
        '"a[1]b": only a \'/\' may follow', '"[1]": name[key] needs', '"a[]": name[key] needs',
        '"tab?": it is not printable', "it is not printable UTF-8",
        'GPU[CUDAID:x]": the id of a GPU or CPU', '"CPU[OS:1]": the id of a GPU or CPU',
        "its attributes are NULL", "structSize is less", '"low": a static id must be',
        '"high": a static id must be', '"current": parentScope must be',
        '"twice": its static id is already in use', '"foreign": parentScope must be',
        "nvtxPayloadSchemaRegister failed", 'nvtxCounterRegister failed for "unknown"',
        "has no schema 16777221"]
    for part, warning in zip(expected, warnings(result), strict=True):
        assert part in warning
    assert [row["path"] for row in veritrace.csv("scopes", result.trace)] == ["once"]


@pytest.mark.usefixtures("program")
def test_an_entry_whose_type_is_still_to_come_is_skipped(mpi, veritrace):
    result = mpi.run(mpi.compile("programs/nccl_like.c", flags=nvtx_flags()), ranks=1, preload="VT")
    assert warnings(result) == []
    assert attributes(veritrace.csv("events", result.trace), "(unnamed)") == [
        ("bytes", 4096), ("root", 3)]
