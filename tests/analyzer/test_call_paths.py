"""Call paths in the analyses, on planted traces."""

import pytest

from analyzer.planted import MS, Trace, pick

ASSEMBLE = "main:30 > assemble:17 > mp_sum:10"
PRECONDITION = "main:31 > precondition:22 > mp_sum:10"
SAMPLES = 4  # the role of a track


def findings(veritrace, *words):
    return [row for row in veritrace.csv("summary", *words) if row["section"] == "finding"]


def sum_up(trace, time, path, delays):
    """An Allreduce, to which each rank comes that much after 1 ms of work. Returns its end."""
    end = time + 1 + max(delays)
    for rank, delay in zip(trace, delays):
        rank.collective("Allreduce", time + 1 + delay, end, sent=8, received=8, line=path)
    return end


@pytest.fixture
def solver():
    """Rank 1 is 400 ms late in precondition() of step 23, and rank 2 always 1 ms in assemble()."""
    trace, time = Trace(4), 0
    for step in range(40):
        time = sum_up(trace, time, ASSEMBLE, (0, 0, 1, 0))
        time = sum_up(trace, time, PRECONDITION, (0, 400 * (step == 23), 0, 0))
    return trace.write()


def test_waits_tell_callers_apart(veritrace, solver):
    rows = [row for row in veritrace.csv("waits", solver) if row["rank"] == 0]
    assert pick(rows, "location routine path seconds worst_at_s") == [
        ("app.c:10", "precondition (app.c:22)",
         "main (app.c:31) > precondition (app.c:22) > mp_sum (app.c:10)", 400, 72),
        ("app.c:10", "assemble (app.c:17)",
         "main (app.c:30) > assemble (app.c:17) > mp_sum (app.c:10)", 40, 1)]
    assert "main:31 > precondition > mp_sum" in veritrace("waits", solver).stdout
    for view in ("causes", "critical-path"):
        assert pick(veritrace.csv("waits", solver, "--view", view)[:1], "rank routine") == [
            (1, "precondition (app.c:22)")]


def test_a_finding_names_step_routine_and_rank(veritrace, solver):
    first, second = findings(veritrace, solver)
    assert pick([first, second], "location seconds worst_at_s") == [
        ("app.c:22", 1200, 72), ("app.c:17", 120, 1)]
    assert first["detail"].startswith(
        "In step 23, at 0.072 s, the code before app.c:22 in precondition on rank 1 kept 3 ranks "
        "waiting for 0.400 s. Waiting in MPI_Allreduce under precondition (app.c:22) on ranks 0, "
        "2-3.")
    assert "Path: main > precondition > mp_sum\n" in veritrace("summary", solver).stdout


@pytest.mark.parametrize("pattern", ["precondition", "precond*"])
def test_skip_passes_over_a_function(veritrace, solver, pattern):
    assert findings(veritrace, solver, "--skip", pattern)[0]["location"] == "app.c:31"
    assert veritrace.csv("waits", solver, "--skip", pattern)[0]["routine"] == "main (app.c:31)"
    tree = veritrace.csv("functions", solver, "--view=tree", "--skip", pattern)
    assert pick(tree[:3], "depth function") == [(0, "main"), (1, "mp_sum"), (2, "MPI_Allreduce")]


def test_a_pattern_that_matches_nothing_is_pointed_out(veritrace, solver):
    assert "'typo' matches no function" in veritrace("waits", solver, "--skip=typo").stderr
    assert veritrace("functions", solver, "--skip=mp_sum", check=False).returncode == 2


def late_at(*paths):
    """Rank 1 is late on each path, the most on the first."""
    trace, time = Trace(2), 0
    for number, path in enumerate(paths):
        time = sum_up(trace, time, path, (0, 100 if number == 0 else 10))
    return trace.write()


@pytest.mark.parametrize("paths, skipped, routine", [
    (["main:1 > solve:2 > pdgemm@libpblas.so.2+1 > BI_Srecv@libblacs.so+2"], [], "solve (app.c:2)"),
    (["main:1 > solve:2 > pdgemm@app+1 > BI_Srecv@app+2"], [], "solve (app.c:2)"),
    (["main:1 > solve:2"], [], "solve (app.c:2)"),
    (["main:1 > solve:3", "main:2 > solve:3"], [], "solve (app.c:3)"),
    ([f"main:{n} > kernel{n}:{10 + n} > sum:8 > sum_real:9" for n in (1, 2, 3)], [],
     "kernel1 (app.c:11)"),
    (["main:1 > __cg_MOD_solve:2 > __mp_MOD_sum:3"], ["mp"], "cg::solve (app.c:2)"),
    (["main:1 > cg_mp_solve_:2"], [], "cg::solve (app.c:2)"),
    (["main:1 > _QMcgPsolve:2"], [], "cg::solve (app.c:2)"),
    (["main:1 > my_mp_solve:2"], [], "my_mp_solve (app.c:2)"),
    (["run@libapp.so+1 > send@libcomm.so.1+2"], ["libcomm"], "run (libapp.so+0x1)"),
    ([f"@app+1 > run@libapp.so+{n} > force{n}@libapp.so+{100 + n}" for n in range(20)], [],
     "force0 (libapp.so+0x64)")])
def test_the_own_level_of_a_path(veritrace, paths, skipped, routine):
    flags = [f"--skip={pattern}" for pattern in skipped]
    assert veritrace.csv("waits", late_at(*paths), *flags)[0]["routine"] == routine


def test_paths_into_a_library_are_one_finding(veritrace):
    inside = "main:5 > solve@libksp.so+{} > norm@libksp.so+9"
    [found] = findings(veritrace, late_at(inside.format(1), inside.format(2)))
    assert pick([found], "location seconds") == [("app.c:5", 110)]
    assert found["detail"].endswith("Path: main > solve > norm")


def test_slow_calls_have_their_longest_instance(veritrace):
    trace = Trace(1)
    for step in range(10):
        trace[0].collective("Allreduce", 100 * step, 100 * step + (50 if step == 6 else 5),
                            line="main:5 > norm@libksp.so+9")
    [found] = findings(veritrace, trace.write())
    assert found["worst_at_s"] == 0.6
    assert "In step 6, at 0.600 s, the longest took 50.0 ms on rank 0." in found["detail"]
    assert "Since libksp.so makes these calls" in found["detail"]


def test_no_advice_without_evidence_or_about_trifles(veritrace):
    trace = Trace(1)
    trace[0].collective("Allreduce", 100, 120, line=3)
    trace[0].collective("Barrier", 999, 1002, line=4)
    path = trace.write()
    assert pick(findings(veritrace, path), "name location") == [("mpi_call", "app.c:3")]
    assert "core" not in veritrace("summary", path).stdout


def test_the_tree_has_the_levels_of_the_paths(veritrace, solver):
    rows = veritrace.csv("functions", solver, "--view=tree", "--ranks=0")
    assert pick(rows[:8], "depth function calls self_s total_s") == [
        (0, "main", "", 0, 440), (1, "precondition", "", 0, 400), (2, "mp_sum", "", 0, 400),
        (3, "MPI_Allreduce", 40, 400, 400), (1, "assemble", "", 0, 40), (2, "mp_sum", "", 0, 40),
        (3, "MPI_Allreduce", 40, 40, 40), (0, "User_Code", 1, 80, 80)]


def test_samples_break_user_code_and_regions_down(veritrace):
    trace = Trace(1)
    rank = trace[0]
    rank.definitions.put("THREAD", 1, 77, text="")
    with rank.inside("solve", 100, 200, line="main:2"):
        rank.collective("Barrier", 190, 200, line="main:2 > solve:12 > sync:20")
    track = rank.thread(SAMPLES)
    for at, path in [(10, "main:1 > read:5"), (20, "main:1 > read:6"), (30, "...@+0 > main:3"),
                     (110, "main:2 > solve:11 > relax:30"), (195, "main:2 > solve:12")]:
        track.put("SAMPLE_PATH", rank.site(path), 77, 20 * MS, at=at)
    rows = veritrace.csv("functions", trace.write(), "--view=tree")
    assert pick(rows[:7], "depth function self_s total_s") == [
        (0, "main", 20, 160), (1, "solve", 70, 100), (2, "relax", 20, 20), (2, "sync", 0, 10),
        (3, "MPI_Barrier", 10, 10), (1, "read", 40, 40), (0, "User_Code", 40, 40)]


@pytest.mark.parametrize("caller, expected", [
    ("main:3", [(0, "main", 32), (1, "step", 32), (2, "edges", 30)]),
    ("main:3 > setup:8", [(0, "edges", 30), (0, "main", 2), (1, "step", 1)])])
def test_a_range_lies_below_its_routine_if_that_has_one_path(veritrace, caller, expected):
    trace = Trace(1, bare=True)
    trace[0].collective("Barrier", 0, 1, line="main:3 > step:20")
    trace[0].call("edges", 1, 31, line="step:21")
    trace[0].collective("Barrier", 31, 32, line=f"{caller} > step:22")
    rows = veritrace.csv("functions", trace.write(), "--view=tree")
    assert pick(rows[:3], "depth function total_s") == expected


def test_a_recorded_routine_has_the_work_of_other_threads_below_it(veritrace):
    trace = Trace(1, bare=True)
    with trace[0].inside("main", 0, 10):
        trace[0].collective("Barrier", 0, 1, line="main:3 > relax:20")
    trace[0].worker().call("parallel", 0, 30, line="relax:21", group="OpenMP")
    rows = veritrace.csv("functions", trace.write(), "--view=tree")
    assert pick(rows[:4], "depth function calls total_s") == [
        (0, "main", 1, 40), (1, "relax", "", 31), (2, "parallel", 1, 30), (2, "MPI_Barrier", 1, 1)]


def test_traffic_by_path(veritrace, solver):
    rows = veritrace.csv("collectives", solver, "--by-site")
    assert pick(rows, "routine calls max_s worst_at_s") == [
        ("precondition (app.c:22)", 160, 400, 72), ("assemble (app.c:17)", 160, 1, 1)]


def run_on(ranks, work=lambda ranks: 800 / ranks):
    """A part that scales, and 40 ms of output on every rank that do not."""
    trace = Trace(ranks)
    time = sum_up(trace, 0, "main:1 > solve:5", [work(ranks) - 1] * ranks)
    sum_up(trace, time, "main:2 > output:9", [39] * ranks)
    return trace.write(f"on{ranks}.stf")


def test_scaling(veritrace):
    runs = [run_on(ranks) for ranks in (1, 8, 2)]
    assert pick(veritrace.csv("compare", *runs), "ranks seconds speedup efficiency parallel") == [
        (1, 840, 1, 1, 1), (2, 440, 1.909091, 0.954545, 1), (8, 140, 6, 0.75, 1)]
    assert pick(veritrace.csv("compare", *runs, "--view=paths"),
                "function routine lost_s seconds_1 seconds_8") == [
        ("User_Code", "output (app.c:9)", 35, 40, 40)]
    assert "main:2 > output" in veritrace("compare", *runs).stdout
    for flag in ("--threshold=5", "--view=messages"):
        assert veritrace("compare", *runs, flag, check=False).returncode == 2


def test_perfect_weak_scaling_blames_no_path(veritrace):
    runs = [run_on(ranks, lambda _: 100) for ranks in (1, 2, 4)]
    assert pick(veritrace.csv("compare", "--weak", *runs), "efficiency") == [(1,)] * 3
    assert "No call path loses" in veritrace("compare", "--weak", *runs).stdout
