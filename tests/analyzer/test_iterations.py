"""The main loop, on planted traces. A program is a list of paths, or of (path, work before)."""

import random

import pytest

from analyzer.planted import Trace, pick

HALO = ["main:10 > step:20 > halo:1", "main:10 > step:20 > halo:2"]
SUM = ["main:10 > step:21"]


def planted(program, ranks=1):
    """Each call is a barrier of 0.1 ms. Only the last rank has more than 1 ms of work."""
    trace, time = Trace(ranks), 0
    for call in program:
        path, work = (call, 1) if isinstance(call, str) else call
        for rank in trace:
            start = time + (work if rank is trace[-1] else min(work, 1))
            rank.collective("Barrier", start, time + work + 0.1, line=path)
        time = round(time + work + 0.1, 6)
    return trace.write()


def loop(count, body):
    return [call for step in range(count) for call in body(step)]


def facts(veritrace, *words):
    return [row for row in veritrace.csv("summary", *words) if row["section"] == "iterations"]


def trips(step):
    return random.Random(step).randint(3, 12)


def script(*runs, output):
    """An interpreter reads each command at main:1, as LAMMPS does."""
    calls, done = loop(6, lambda n: ["main:1", "main:3"] * 2 + [f"main:2 > do:{n} > set:1"]), 0
    for steps in runs:
        calls += ["main:1", "main:2 > do:9 > run:1"]
        for step in range(done, done := done + steps):
            lines = [7, 8, 9] if output(step, done - 1) else [7, 8]
            calls += [f"main:2 > do:9 > run:2 > step:{line}" for line in lines]
        calls += ["main:2 > do:9 > run:3"]
    return [*calls, "main:1", "main:2 > do:10 > write:1"]


PROGRAMS = {
    "one call": (7, ["main:1"] * 7),
    "two routines": (30, loop(30, lambda _: HALO + SUM)),
    "fixed inner loop": (12, loop(12, lambda _: HALO * 6 + SUM)),
    "inner solver": (9, loop(9, lambda step: HALO * trips(step) + SUM)),
    "inner loop of one call": (25, loop(25, lambda _: ["main:1"] * 4 + ["main:2"])),
    "output now and then": (200, loop(200, lambda step: HALO + SUM
                                      + ["main:11 > output:5"] * (step % 7 == 0))),
    "output every tenth": (50, loop(50, lambda step: SUM + ["main:11"] * (step % 10 == 9))),
    "output in the last step too": (137, loop(137, lambda step: SUM + ["main:10 > step:22"]
                                              * (step % 50 == 49 or step == 136))),
    "output in the first step too": (51, loop(51, lambda step: ["main:1", *["main:2"]
                                                                * (step % 10 == 0)])),
    "output in a long run": (5003, loop(5003, lambda step: ["main:1"] + ["main:2"]
                                        * (step % 1000 == 999 or step == 5002))),
    "inner solver with about a round count": (6, loop(6, lambda step: ["main:1"] * (
        20, 21, 19, 20, 20, 12)[step] + ["main:2"])),
    "rebuild instead": (60, loop(60, lambda step: ["main:2" if trips(step) > 10 else "main:3",
                                                   "main:4"])),
    "left in the middle": (8, loop(8, lambda step: HALO + ["main:11"] * (step < 7))),
    "after a longer start-up loop": (10, [("main:1 > read:3", 0.001)] * 300
                                     + loop(10, lambda _: [(HALO[0], 20)] + SUM)),
    "under an interpreter": (40, ["main:1 > do:2 > set:1", "main:1 > do:3"] * 2
                             + loop(40, lambda _: [f"main:1 > do:2 > run:{n}" for n in (7, 8)])
                             + ["main:1 > do:3"]),
    "a rebuild with most of the calls": (40, loop(40, lambda step: HALO + SUM + [
        f"main:10 > step:22 > rebuild:{line}" for line in range(100)] * (step % 9 == 4))),
    "two runs of a script": (70, script(30, 40, output=lambda step, last: step == last)),
    "runs that end between outputs": (70, script(27, 43, output=lambda step, last:
                                                 step % 10 == 9 or step == last)),
    "no loop": (0, [f"main:{line}" for line in range(1, 30)]),
    "only a trifling loop": (0, [f"main:{line}" for line in range(1, 30)] + [("main:40", 0)] * 3),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_counting(veritrace, name):
    steps, program = PROGRAMS[name]
    path = planted(program)
    assert len(veritrace.csv("iterations", path)) == steps
    assert facts(veritrace, path)[0]["detail"].startswith(f"{steps} steps," if steps else "No loop")


def test_calls_on_one_line_are_told_apart(veritrace):
    trace = Trace(1)
    for step in range(100):
        for number, name in enumerate(["MPI_Irecv", "MPI_Isend", "MPI_Waitall"]):
            trace[0].call(name, 3 * step + number, 3 * step + number + 0.5, line="main:1 > halo:2")
    assert len(veritrace.csv("iterations", trace.write())) == 100


def steps_of(work, count=40, ranks=2):
    return planted([("main:1", 1), ("main:2", 500)]
                   + loop(count, lambda step: [(HALO[0], work(step)), SUM[0]]), ranks)


def test_a_row_for_each_step(veritrace):
    path = steps_of(lambda step: 301 if step == 23 else 1)
    rows = veritrace.csv("iterations", path)
    assert pick(rows[22:25], "iteration start_s seconds mpi_s wait_s slowest_rank") == [
        (22, 549.6, 2.2, 0.4, 0, 0), (23, 551.8, 302.2, 300.4, 300, 1), (24, 854, 2.2, 0.4, 0, 0)]
    assert "40 steps, counted by the call of MPI_Barrier in step (app.c:21)" in \
        veritrace("iterations", path).stderr
    found = {row["name"]: row for row in facts(veritrace, path)}
    assert list(found) == ["loop", "start_up", "steady_state", "wind_down", "slow_step"]
    assert (found["start_up"]["seconds"], found["steady_state"]["seconds"]) == (0.5012, 0.388)
    assert found["slow_step"]["detail"] == \
        "Step 23, at 0.552 s, stands out: it took 0.302 s, and those around it 2.2 ms."


def test_an_interval_says_that_its_steps_are_numbered_anew(veritrace):
    path = steps_of(lambda step: 1)
    assert "steps in the selected interval, numbered anew from 0, counted" in veritrace(
        "iterations", path, "--start=550ms").stderr
    assert facts(veritrace, path, "--end=100ms")[0]["detail"].startswith(
        "No loop with MPI calls takes much of the selected interval")


@pytest.mark.parametrize("work, words", [
    (lambda step: 10 + trips(step) / 4, None),
    (lambda step: 10 + 5 * (step % 4 == 0), None),
    (lambda step: 10 + step / 2, "steps get slower, from 13.2 ms in the first quarter to 28.2 ms"),
    (lambda step: 30 - step / 2, "steps get faster"),
    (lambda step: 200 if step < 2 else 10, "Start-up, with the slow steps 0 to 1")])
def test_drift_and_warming_up_are_told_from_noise(veritrace, work, words):
    rows = facts(veritrace, steps_of(work))
    text = " ".join(row["detail"] for row in rows)
    assert "stands out" not in text and ("drift" in text) == (words is not None and "get" in words)
    assert (words or "Start-up, before step 0") in text


def test_long_code_before_the_loop_is_start_up(veritrace):
    path = planted(loop(20, lambda step: [(HALO[0], 800 if step == 0 else 1), SUM[0]]))
    assert pick(veritrace.csv("iterations", path)[:1], "start_s seconds") == [(799, 2.2)]


def test_one_of_very_many_steps_is_still_named(veritrace):
    path = planted([("main:1", 900 if step == 7001 else 0.1) for step in range(10000)])
    assert facts(veritrace, path)[-1]["detail"].startswith("Step 7001, at 1.400 s, stands out")
    rows = veritrace.csv("iterations", path)
    assert (len(rows), rows[7001]["seconds"]) == (10000, 0.9001)


def test_a_named_region_or_range(veritrace):
    trace = Trace(2)
    for step in range(3):
        for rank in trace:
            rank.push("frame", 10 * step)
            rank.call("solve", 10 * step + 1, 10 * step + 3 + rank.rank)
            rank.pop(10 * step + 6)
    path = trace.write()
    assert pick(veritrace.csv("iterations", path, "--region=solve"),
                "start_s seconds slowest_rank") == [(1, 3, 1), (11, 3, 1), (21, 3, 1)]
    assert facts(veritrace, path, "--region=fra*")[0]["detail"] == "3 steps, one for each frame."
    result = veritrace("iterations", path, "--region=typo", check=False)
    assert result.returncode == 2 and "'typo', which is no region" in result.stderr


def test_ranks_with_other_loops_are_mentioned(veritrace):
    trace = Trace(3)
    for task in range(12):
        trace[0].send(task, task + 0.1, to=1 + task % 2, line="main:1")
        trace[1 + task % 2].recv(task, task + 0.1, source=0, line="main:2")
    result = veritrace("iterations", trace.write())
    assert "6 steps, counted by the call of MPI_Recv in main (app.c:2) on rank 1; some other " \
        "ranks" in result.stderr
