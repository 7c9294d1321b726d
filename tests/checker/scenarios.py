"""Programs made of named scenarios, as core/scenario.h frames them."""

import functools
import re

from harness import job
from harness.paths import environment


def build(mpi, source, flags=()):
    return mpi.compile(source, flags=["-pthread", "-Wno-stringop-overflow", "-Wno-nonnull", *flags])


@functools.cache
def scenarios_in(mpi, source):
    """The names of those that this MPI can compile, in the order of the source."""
    symbols = job.run(["nm", "--numeric-sort", build(mpi, source)], env=environment()).stdout
    return re.findall(r" enter_(\w+)", symbols)
