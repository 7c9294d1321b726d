"""Timers, and the correction of clocks that a preloaded library skews by 100 s a node."""

import re

import pytest

from harness.paths import SANITIZER

# A synchronisation is off by up to half its fastest round trip, which a loaded machine stretches.
TOLERANCE = 0.12


@pytest.fixture(scope="module")
def relay(mpi):
    return mpi.compile("programs/relay.c", flags=["-ldl"])


@pytest.fixture
def skewed(mpi, relay):
    skew = mpi.compile("programs/skew.c", shared=True, flags=["-ldl"])

    def run(ranks=2, pause_ms=0, **env):
        # It looks at who calls it, so no sanitizer may stand in between.
        return mpi.run(relay, ranks=ranks, args=[pause_ms], preload=[skew, SANITIZER, "VT"],
                       env={"VT_TIMER": "clock_gettime", "VT_SYNC_MAX_MESSAGES": 30} | env)
    return run


def disagreement(veritrace, result):
    """By how many seconds the trace contradicts the true times of the marked calls."""
    traced = {}
    for row in veritrace.csv("events", result.trace):
        if row["function"] == "MPI_Comm_rank":
            traced.setdefault(row["rank"], []).append(row["time"])
    least, most = [], []
    for rank, before, after in re.findall(r"mark (\d+) (\d+) (\d+)", result.stdout):
        time = traced[int(rank)].pop(0)
        least.append(int(before) * 1e-9 - time)
        most.append(int(after) * 1e-9 - time)
    assert least and not any(traced.values())
    return max(least) - min(most)


def early_receives(veritrace, result):
    rows = veritrace.csv("events", result.trace)
    sent = {(row["rank"], row["peer"], row["tag"]): row["time"]
            for row in rows if row["kind"] == "send"}
    received = {(row["peer"], row["rank"], row["tag"]): row["time"]
                for row in rows if row["kind"] == "recv"}
    assert sent and sent.keys() == received.keys()
    return [message for message in sent if received[message] < sent[message]]


def test_a_tree_corrects_five_nodes(skewed, veritrace):
    result = skewed(ranks=5)
    assert disagreement(veritrace, result) < 3 * TOLERANCE
    assert early_receives(veritrace, result) == []
    assert veritrace("verify", result.trace).returncode == 0


def test_the_end_corrects_drift(skewed, veritrace):
    result = skewed(pause_ms=80, SKEW_DRIFT=1)
    assert disagreement(veritrace, result) < TOLERANCE
    assert early_receives(veritrace, result) == []


def test_sync_period_corrects_drift_that_changes(skewed, veritrace):
    result = skewed(pause_ms=150, SKEW_DRIFT=1, SKEW_BEND=1, VT_SYNC_PERIOD="1l")
    assert disagreement(veritrace, result) < TOLERANCE


def test_synced_cluster_trusts_the_time_of_day(skewed, veritrace):
    assert disagreement(veritrace, skewed(VT_SYNCED_CLUSTER="on")) == pytest.approx(100, abs=1)


def test_a_barrier_replaces_the_round_trips(skewed, veritrace):
    assert disagreement(veritrace, skewed(VT_SYNC_MAX_DURATION=0)) < 5


def test_synced_host_off_corrects_ranks_of_one_host(skewed, veritrace):
    assert disagreement(veritrace, skewed(SKEW_ONE_NAME=1, VT_SYNCED_HOST="off")) < TOLERANCE


def test_the_protocol_lists_nodes_and_processes(skewed, veritrace):
    result = skewed(ranks=3, SKEW_PAIRS=1)
    assert disagreement(veritrace, result) < TOLERANCE
    protocol = result.trace.with_suffix(".prot")
    text = protocol.read_text()
    processes = sorted(re.findall(r'^INFO PROCESS (\d) "(\w+)" "[\d.,]*" (\d+)$', text, re.M))
    assert [entry[:2] for entry in processes] == [("0", "node0"), ("1", "node0"), ("2", "node1")]
    first, second, third = (entry[2] for entry in processes)
    assert sorted(re.findall(r"^INFO CLUSTERDEF (.*)", text, re.M)) == [
        f"0 0:{first} 1:{second}", f"1 2:{third}"]
    assert "\nINFO NUMPROCS 3\n" in text and "\nINFO BINMODE ieee754-long64-little\n" in text
    assert veritrace("options", env={"VT_CONFIG": protocol}).stderr == ""


def stored_bytes(result):
    return b"".join(path.read_bytes() for path in result.folder.glob("*.stf*"))


@pytest.mark.parametrize("timer", ["CPU", "gettimeofday"])
def test_timers_keep_true_time(mpi, relay, veritrace, timer):
    result = mpi.run(relay, args=[10], preload="VT",
                     env={"VT_TIMER": timer.lower(), "VT_COMPRESSION": "none"})
    assert f"timer={timer}".encode() in stored_bytes(result)
    assert disagreement(veritrace, result) < 0.002


def test_timer_skip_repeats_readings_and_a_wrong_timer_lists_the_choices(mpi, relay, veritrace):
    result = mpi.run(relay, preload="VT", env={"VT_TIMER_SKIP": 9, "VT_TIMER": "sundial"})
    assert result.stderr.count("there is no TIMER sundial") == 1
    assert result.stderr.count("TIMER gettimeofday") == 1
    times = [row["time"] for row in veritrace.csv("events", result.trace, "--ranks", 1)
             if row["kind"] == "call"]
    assert 2 <= len(set(times)) <= len(times) // 2
    assert sum(row["count"] for row in veritrace.csv("messages", result.trace)) == 17


@pytest.mark.parametrize("setting", ["on", "off"])
def test_environment_never_stores_an_unknown_variable(mpi, relay, setting):
    result = mpi.run(relay, args=[0, "VT_API_KEY=hunter2", "last"], preload="VT",
                     env={"VT_ENVIRONMENT": setting, "VT_COMPRESSION": "none",
                          "VT_API_KEY": "hunter2", "OMP_NUM_THREADS": 7})
    stored = stored_bytes(result)
    for fact in (f"command={relay} 0 VT_API_KEY= last", f"directory={result.folder}",
                 "env.OMP_NUM_THREADS=7", "env.VT_COMPRESSION=none"):
        assert (fact.encode() in stored) == (setting == "on")
    protocol = result.trace.with_suffix(".prot").read_text()
    assert b"hunter2" not in stored and "hunter2" not in protocol + result.output
