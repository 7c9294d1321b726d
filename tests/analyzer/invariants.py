"""What must hold between the commands, whatever the trace."""

from collections import Counter

import pytest

WAIT_KINDS = ("late_", "early_", "wait_at_", "lock_", "never_")


def close(seconds, terms=100):
    """Each printed figure is rounded to a nanosecond."""
    return pytest.approx(seconds, abs=terms * 1e-9)


def sums(rows, key, column):
    total = Counter()
    for row in rows:
        total[row[key]] += row[column]
    return total


def check_commands(veritrace, path, *flags):
    """Returns the rows of `summary`, `functions` and `waits`."""
    def table(*words):
        return veritrace.csv(words[0], path, *words[1:], *flags)

    summary, functions, waits = table("summary"), table("functions"), table("waits")
    split = {row["name"]: row["seconds"] for row in summary if row["section"] == "time"}
    total = sums(functions, "function", "total_s")
    assert all(0 <= row["self_s"] <= row["total_s"] for row in functions)
    assert sums(functions, "class", "self_s")["MPI"] == close(split["mpi"] + split["mpi_setup"])
    assert sum(row["self_s"] for row in functions) == close(
        sum(split.get(name, 0) for name in ("computation", "mpi", "mpi_setup", "openmp_wait")))
    by_rank = sums(table("functions", "--by-rank", "--view=tree"), "function", "self_s")
    assert all(by_rank[row["function"]] == close(row["self_s"]) for row in functions)

    assert sum(row["seconds"] for row in waits) == close(split["waiting"])
    assert sum(row["seconds"] for row in table("waits", "--view=causes")) == close(split["waiting"])
    assert all(0 < row["max_s"] <= row["seconds"] for row in waits)
    for function, waited in sums(waits, "function", "seconds").items():
        assert waited <= total[function] + 1e-7, function
    for function, seconds in sums(table("collectives"), "operation", "total_s").items():
        assert flags or seconds <= total[function] + 1e-7 or function.startswith("MPI_I"), function

    lost = Counter()
    for row in summary:
        if row["section"] == "finding" and (row["name"].startswith(WAIT_KINDS) or
                                            "apart from waiting" in row["detail"]):
            words = row["detail"].replace(",", " ").split()
            lost[next(word for word in words if word in total)] += row["seconds"]
    assert all(seconds <= total[function] + 1e-7 for function, seconds in lost.items())

    efficiency = {row["name"]: row for row in summary if row["section"] == "efficiency"}
    runtime = efficiency["runtime"]["seconds"]
    ratio = {name: row["fraction"] for name, row in efficiency.items() if row["fraction"] != ""}
    assert all(0 <= value <= 1 for value in ratio.values())
    if len(ratio) == 5:
        assert ratio["parallel"] == pytest.approx(
            ratio["load_balance"] * ratio["serialisation"] * ratio["transfer"], abs=1e-5)
    assert sum(row["seconds"] for row in table("waits", "--view=critical-path")) <= runtime + 1e-7
    for row in table("idealize"):
        assert row["rank"] == "" or sum(
            value for name, value in row.items() if name.endswith("_s")) == close(runtime)
    return summary, functions, waits
