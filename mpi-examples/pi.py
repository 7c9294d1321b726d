"""Integrates 4 / (1 + x^2) from 0 to 1, which gives pi, with mpi4py."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD

intervals = array("i", [200_000 if world.rank == 0 else 0])
world.Bcast(intervals, root=0)

width = 1 / intervals[0]
midpoints = ((i + 0.5) * width for i in range(world.rank, intervals[0], world.size))
share = array("d", [width * sum(4 / (1 + x * x) for x in midpoints)])

total = array("d", [0])
world.Reduce(share, total, op=MPI.SUM, root=0)
if world.rank == 0:
    print(f"pi is about {total[0]:.8f}")
