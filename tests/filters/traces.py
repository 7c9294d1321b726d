"""What the tests of the recording options ask of a trace."""

import re
from pathlib import Path

STEPS = "tests/filters/programs/steps.c"
REGIONS = "tests/filters/programs/regions.c"


def record(mpi, source, config="", *, env=None, flags=(), **options):
    """Runs a program under libVT with the text `config` as its configuration file."""
    Path("run.conf").write_text(config)
    uses_api = source == REGIONS
    result = mpi.run(mpi.compile(source, flags=flags, relink="VT" if uses_api else None),
                     preload=None if uses_api else "VT",
                     env={"VT_CONFIG": "run.conf"} | (env or {}), **options)
    assert "WARNING" not in result.stderr
    return result


def calls(veritrace, trace, *flags):
    """{rank: {function: calls}}, without User_Code."""
    ranks = {}
    for row in veritrace.csv("functions", "--by-rank", *flags, trace):
        if row["function"] != "User_Code":
            ranks.setdefault(row["rank"], {})[row["function"]] = row["calls"]
    return ranks


def steps_calls(rank, rounds):
    """All the calls that steps.c makes."""
    own = ("MPI_Recv", "MPI_Irecv") if rank % 2 else ("MPI_Send", "MPI_Isend")
    return (dict.fromkeys(("MPI_Init", "MPI_Comm_rank", "MPI_Finalize"), 1)
            | dict.fromkeys((*own, "MPI_Wait", "MPI_Allreduce"), rounds)
            | {"MPI_Iprobe": 2 * rounds})


def messages(veritrace, trace):
    return [(row["sender"], row["receiver"], row["count"], row["bytes"])
            for row in veritrace.csv("messages", trace)]


def matches(veritrace, trace):
    """Fails unless the trace is sound. {check: (matched, all that `verify` remarks on)}."""
    counts = {"messages": [0, 0], "collectives": [0, 0]}
    for row in veritrace.csv("verify", trace):
        if row["check"] in counts:
            number = int(re.search(r": (\d+)", row["detail"])[1])
            counts[row["check"]][row["status"] != "ok"] += number
    return {check: tuple(pair) for check, pair in counts.items()}
