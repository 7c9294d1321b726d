"""Runs programs/steps.c and reads what its trace kept."""


def program(mpi):
    return mpi.compile("programs/steps.c")


def calls(veritrace, trace, function="MPI_Send"):
    """The calls of `function`, by rank."""
    return {row["rank"]: row["calls"] for row in veritrace.csv("functions", "--by-rank", trace)
            if row["function"] == function}


def warnings(result):
    return [line for line in result.stderr.splitlines() if "WARNING" in line]
