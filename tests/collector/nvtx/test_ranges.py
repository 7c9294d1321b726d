"""NVTX's core interface from C and C++, and ROCTx."""

from pathlib import Path

import pytest

from collector.nvtx.support import attributes, calls, nvtx_flags, warnings

SOURCE = Path(__file__).parent / "programs/core.c"


@pytest.fixture(scope="module")
def run(mpi, tmp_path_factory):
    return mpi.run(mpi.compile("programs/core.c", flags=nvtx_flags()), ranks=1, preload="VT",
                   cwd=tmp_path_factory.mktemp("core"))


@pytest.fixture(scope="module")
def events(run, veritrace):
    return veritrace.csv("events", run.trace)


def only(events, function, domain="", kind="range"):
    [row] = [row for row in events
             if (row["kind"], row["function"], row["domain"]) == (kind, function, domain)]
    return row


def end(row):
    return round(row["time"] + row["duration"], 9)


def test_every_range_and_mark_is_counted(run, veritrace):
    once = ["whole run", "outer", "wide é世😀", "(unnamed)", "crossing@left", "crossing@right",
            "coloured", "other domain@left", "first", "second", "third", "both open",
            "first ended", *(f"one of many@many {i}" for i in range(100))]
    assert calls(veritrace, run.trace, "NVTX") == dict.fromkeys(once, 1) | {
        "pass 0": 2, "pass 1": 2, "registered@left": 2, "values": 3, "left open": 2}
    veritrace("verify", run.trace)


def test_a_range_has_the_line_of_its_call(events):
    line = next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if "the line of outer" in text)
    assert only(events, "outer")["location"] == f"{SOURCE}:{line}"


def test_domains_cross_each_other_and_mpi_calls(events):
    left, right = only(events, "crossing", "left"), only(events, "crossing", "right")
    first, second = [row for row in events
                     if (row["kind"], row["function"]) == ("call", "MPI_Barrier")]
    times = [left["time"], right["time"], first["time"], end(left), second["time"], end(right)]
    assert times == sorted(times)


def test_started_ranges_overlap_and_end_on_any_thread(events):
    first, second, third = (only(events, name) for name in ("first", "second", "third"))
    worker = next(row for row in events if row["function"] == "left open")
    times = [first["time"], second["time"], worker["time"], end(first), third["time"],
             only(events, "first ended", kind="mark")["time"], end(second), end(third)]
    assert times == sorted(times)
    assert end(first) <= end(worker)
    assert first["thread_name"] == "start/end ranges"


def test_a_thread_that_ends_closes_its_ranges(events):
    rows = [row for row in events if row["function"] == "left open"]
    assert [(row["depth"], row["status"], row["thread_name"]) for row in rows] == [
        (0, "", "worker")] * 2
    assert only(events, "outer")["thread_name"] == "main thread"


def test_colours_categories_and_payloads(events):
    assert only(events, "coloured")["colour"] == "#ff00ff7f"
    assert attributes(events, "coloured") == [("category", "solver"), ("payload", 2.5)]
    assert attributes(events, "values") == [("payload", 2**64 - 1), ("payload", -7),
                                            ("category", "named later"), ("payload", 0.25)]
    assert attributes(events, "other domain") == [("category", 1)]
    assert sum(row["kind"] == "attribute" for row in events) == 7


def test_invalid_attributes_give_one_warning(run):
    assert warnings(run) == ["an NVTX range or mark is ignored, as its attributes are invalid: "
                             "their size is not NVTX_EVENT_ATTRIB_STRUCT_SIZE"]


def test_filters_hide_ranges_and_marks_with_their_attributes(mpi, veritrace):
    Path("rules").write_text("ACTIVITY NVTX OFF\nSYMBOL coloured ON\nSTATE NVTX:first* ON\n")
    trace = mpi.run(mpi.compile("programs/core.c", flags=nvtx_flags()), ranks=1, preload="VT",
                    env={"VT_CONFIG": "rules"}).trace
    assert calls(veritrace, trace, "NVTX") == {"coloured": 1, "first": 1, "first ended": 1}
    assert [row["function"] for row in veritrace.csv("events", trace)
            if row["kind"] == "attribute"] == ["coloured"] * 2
    veritrace("verify", trace)


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_cpp_wrappers(mpi, veritrace, optimisation):
    program = mpi.compile("programs/wrappers.cpp",
                          flags=[optimisation, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX",
                                 *nvtx_flags()])
    trace = mpi.run(program, ranks=1, preload="VT").trace
    assert calls(veritrace, trace, "NVTX") == {"advance@physics": 2, "flux@physics": 2, "tick": 2,
                                               "lasting": 1}
    events = veritrace.csv("events", trace)
    assert attributes(events, "flux") == [("category", "hydro"), ("payload", 42)] * 2
    assert {Path(row["location"]).name.split(":")[0] for row in events
            if row["kind"] in ("range", "mark")} == {"wrappers.cpp"}


@pytest.mark.parametrize("fronts", [["VT"], ["VT", "VTmc"]], ids="+".join)
def test_roctx_is_recorded_and_passed_on(mpi, veritrace, fronts):
    rocm = mpi.compile("programs/roctx_stand_in.c", shared=True, flags=["-Wl,--default-symver"])
    result = mpi.run(mpi.compile("programs/roctx.c", flags=[rocm]), ranks=1, preload=fronts)
    assert result.stdout.splitlines() == ["push run", "start transfer", "push step", "mark here",
                                          "pop", "stop 77", "pop"]
    assert calls(veritrace, result.trace, "ROCTx") == {"run": 1, "transfer": 1, "step": 1,
                                                       "here": 1}
