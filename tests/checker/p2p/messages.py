"""Legal exchanges, and then the fault that the argument names."""

import sys
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
peer = 1 - world.rank

assert world.sendrecv({"from": world.rank}, dest=peer, source=peer) == {"from": peer}
request = world.isend("x" * 100000, dest=peer)
assert len(world.recv()) == 100000
request.wait()

if sys.argv[1] == "types" and world.rank == 0:
    world.Send(array("i", [1, 2]), dest=1)
elif sys.argv[1] == "types":
    world.Recv(array("d", [0]), source=0)
elif sys.argv[1] == "deadlock":
    world.recv(source=peer)
