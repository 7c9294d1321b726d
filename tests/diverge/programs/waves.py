"""With an argument, rank 1 gets a NaN in step 6."""

import sys
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
for step in range(12):
    psi = array("f", [step] * 8)
    if len(sys.argv) > 1 and (world.rank, step) == (1, 6):
        psi[3] = float("nan")
    world.Allreduce(MPI.IN_PLACE, [psi, MPI.FLOAT])
