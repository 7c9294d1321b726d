"""Legal collectives and a handled error, and then a broadcast with two roots."""

from mpi4py import MPI

world = MPI.COMM_WORLD
assert world.allgather("x" * world.rank) == ["", "x"]
assert world.allreduce(world.rank + 20) == 41
try:
    world.Send(b"x", dest=9)
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK
world.Bcast(bytearray(4), root=world.rank)
