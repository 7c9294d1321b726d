"""Records jobs with fingerprints, and asks where they differ."""

import functools
import itertools
from pathlib import Path

FOUND = 3
NAMES = itertools.count()


def record(mpi, program, *args, ranks=2, env=None, preload="VT", **options):
    """The job's result and its trace."""
    trace = Path(f"run{next(NAMES)}.stf").resolve()
    settings = {"VT_FINGERPRINTS": "on", "VT_LOGFILE_NAME": trace} | (env or {})
    return mpi.run(program, args=args, ranks=ranks, preload=preload, env=settings,
                   **options), trace


@functools.cache
def solver(mpi, *args, ranks=4, flags=()):
    program = mpi.compile("tests/diverge/programs/solver.c", flags=flags)
    crashes = any(word.startswith("crash") for word in args)
    return record(mpi, program, *args, ranks=ranks, check=not crashes)[1]


def rows(veritrace, *args):
    return veritrace.csv("diverge", *args, check=False)


def first(veritrace, *args, columns="rank function call cause step"):
    found = rows(veritrace, *args)
    assert found, veritrace("diverge", *args, check=False)
    return tuple(found[0][column] for column in columns.split())


def told(veritrace, *args, status=FOUND):
    result = veritrace("diverge", *args, check=False)
    assert result.returncode == status, result
    return result.output
