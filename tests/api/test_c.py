"""The API from C, and the options that belong to it."""

import pytest

from api.marks import calls, line_of, places

TOUR = {"Solver:whole": 2, "Solver:step": 6, "Solver:IO:write": 6, "Application:plain": 2,
        "Own:prefixed": 2, "Old:old_first": 2, "Old:old_last": 2, "Solver:stacked": 2,
        "Solver:load": 4, "Solver:store": 2, "Solver:work": 6, "Solver:errand": 6,
        "Solver:goodbye": 2}


def build(mpi, source, library="VT"):
    return mpi.compile(f"programs/{source}", flags=["-pthread"], relink=library)


@pytest.fixture(scope="module")
def tour(mpi, tmp_path_factory):
    return mpi.run(build(mpi, "tour.c"), cwd=tmp_path_factory.mktemp("tour"))


@pytest.fixture(scope="module")
def events(tour, veritrace):
    return [event for event in veritrace.csv("events", tour.trace) if event["rank"] == 0]


def test_regions_and_scopes_are_counted(tour, veritrace):
    assert calls(veritrace, tour.trace) == TOUR
    assert ": state 0, step 1\n" in tour.stdout
    assert "never ended" not in veritrace("verify", tour.trace).stdout


def test_regions_nest_with_mpi_calls(events):
    first = [event["function"] for event in events].index("step")
    assert [(event["function"], event["depth"]) for event in events[first:]
            if event["kind"] == "call"][:3] == [("step", 1), ("MPI_Barrier", 2), ("write", 2)]


def test_locations(events):
    assert places(events, function="plain") == [line_of("tour.c", "visit")]
    assert places(events, function="write") == ["io.c:7"] * 3
    assert places(events, function="stacked") == [line_of("tour.c", "stacked")]
    assert places(events, function="load") == ["scope.c:1", "scope.c:3"]
    assert places(events, function="MPI_Comm_size") == ["generated.y:12", line_of("tour.c", "size")]
    assert places(events, kind="location")[:-1] == [
        *["io.c:9"] * 3, "old.c:2", "scope.c:2", "scope.c:4", line_of("tour.c", "wakeup")]


def test_scopes_overlap(events):
    first, store, last = [(event["time"], event["time"] + event["duration"]) for event in events
                          if event["function"] in ("load", "store")]
    assert first[0] <= store[0] <= last[0] <= first[1] < store[1] < last[1]


def test_threads_have_the_index_they_ask_for(events):
    assert [event["thread"] for event in events if event["function"] == "work"] == [5, 5, 1]


def test_a_group_selects_its_ranks(tour, veritrace):
    rows = veritrace.csv("functions", tour.trace, "--by-rank", "--ranks", "second")
    assert {row["rank"] for row in rows} == {1}
    assert "'third'" in veritrace("functions", tour.trace, "--ranks", "third", check=False).stderr


def test_counters(tour, veritrace):
    rows = {row["counter"]: (row["samples"], row["min"], row["max"], row["last"])
            for row in veritrace.csv("counters", tour.trace) if row["rank"] == 0}
    assert rows == {"words": (2, 2**32 + 1, 2**32 + 2, 2**32 + 2), "residual": (2, 0.25, 0.5, 0.25),
                    "cells": (2, -2, -1, -2), "polled": (1, 7, 7, 7)}


def test_logged_messages(tour, veritrace, events):
    rows = veritrace.csv("messages", tour.trace)
    assert [(row["sender"], row["receiver"], row["count"], row["bytes"]) for row in rows] == [
        (0, 0, 1, 1), (0, 1, 1, 100), (1, 0, 1, 40)]
    assert rows[2]["total_s"] >= 0.0019
    assert places(events, kind="send", tag=3) == ["socket.c:5"]


def test_logged_collectives(tour, veritrace):
    rows = {row["operation"]: row for row in veritrace.csv("collectives", tour.trace)
            if row["communicator"] == "VT_COMM_WORLD"}
    assert {name: (row["calls"], row["bytes"]) for name, row in rows.items()} == {
        "VT_OP_BCAST": (2, 16), "VT_OP_ALLTOALL": (2, 30)}
    assert rows["VT_OP_ALLTOALL"]["total_s"] >= 0.0039


def test_what_one_rank_logs_for_another_is_found_with_ranks(tour, veritrace):
    for command, *flags in ["events"], ["collectives", "--by-rank"]:
        assert veritrace.csv(command, tour.trace, *flags, "--ranks=1") == [
            row for row in veritrace.csv(command, tour.trace, *flags) if row["rank"] == 1]


def test_logged_data(events):
    pieces = [event for event in events if event["kind"] == "data"]
    assert [(piece["offset"], piece["bytes"]) for piece in pieces] == [(0, 256), (256, 44)]
    assert "".join(piece["object"] for piece in pieces) == "ab0001" + "00" * 296 + "ff"


def test_options(mpi, veritrace, tmp_path):
    plugin = mpi.compile("programs/plugin.c", shared=True, relink="VTnull")
    (tmp_path / "conf").write_text(
        f"GROUP odd 1:N:2\nGROUP same odd missing\nPLUGIN absent.so,{plugin}\n"
        "DETAILED-STATES 2\nENTER-USERCODE off\nSYMBOL step FOLD\nACTIVITY Old OFF\n")
    result = mpi.run(build(mpi, "tour.c"), env={"VT_CONFIG": "conf"})
    hidden = {"Solver:IO:write", "Old:old_first", "Old:old_last"}
    assert calls(veritrace, result.trace) == {
        name: count for name, count in TOUR.items() if name not in hidden
    } | {"Net:send": 2, "Net:send/pack": 2, "Plugin:loaded": 2}
    rows = veritrace.csv("functions", result.trace, "--by-rank", "--ranks", "same")
    assert {row["rank"] for row in rows} == {1}
    assert "User_Code" not in [row["function"] for row in rows]
    assert "io.c:9" not in places(veritrace.csv("events", result.trace))
    assert result.stderr.count("cannot load the PLUGIN absent.so") == 1
    assert result.stderr.count('GROUP same: "missing" is neither') == 1
    veritrace("verify", result.trace)


def test_misuse_leaves_the_trace_sound(mpi, veritrace):
    result = mpi.run(build(mpi, "misuse.c"), ranks=1)
    assert [(event["function"], event["depth"], event["status"])
            for event in veritrace.csv("events", result.trace) if event["kind"] != "overhead"] == [
        ("MPI_Init", 0, ""), ("outer", 0, ""), ("inner", 1, ""), ("MPI_Finalize", 0, "")]
    veritrace("verify", result.trace)


def test_the_api_starts_and_ends_mpi(mpi, veritrace):
    result = mpi.run(build(mpi, "standalone.c"))
    assert sorted(result.stdout.splitlines()) == ["rank 0, state 1", "rank 1, state 1"]
    assert calls(veritrace, result.trace) == {"Application:shown": 2}


@pytest.mark.parametrize("library", ["VTnull", "VTmc"])
def test_libraries_that_write_no_trace(mpi, library, tmp_path):
    assert ": state 2, " in mpi.run(build(mpi, "tour.c", library)).stdout
    assert list(tmp_path.glob("*.stf*")) == []


def test_the_null_library_starts_mpi_too(mpi):
    result = mpi.run(build(mpi, "standalone.c", "VTnull"))
    assert sorted(result.stdout.splitlines()) == ["rank 0, state 2", "rank 1, state 2"]


def test_preloading_overrides_the_null_library(mpi, veritrace):
    assert calls(veritrace, mpi.run(build(mpi, "tour.c", "VTnull"), preload="VT").trace) == TOUR


def test_the_fail_safe_library_records_all(mpi, veritrace):
    assert calls(veritrace, mpi.run(build(mpi, "tour.c", "VTfs")).trace) == TOUR


def test_the_imbalance_library_records_no_region(mpi, veritrace):
    result = mpi.run(build(mpi, "tour.c", "VTim"))
    assert calls(veritrace, result.trace) == {}
    veritrace("verify", result.trace)
