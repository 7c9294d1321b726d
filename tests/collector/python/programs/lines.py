"""Each call that a test looks for is marked with a comment."""
import sys
import threading

from mpi4py import MPI  # init
from mpi4py.util import pkl5

world = MPI.COMM_WORLD
peer = 1 - world.rank


def échange():
    world.Sendrecv(bytearray(8), peer, recvbuf=bytearray(8), source=peer)  # inner


def generator():
    yield world.Allreduce(MPI.IN_PLACE, [bytearray(4), MPI.INT])  # generator


def in_thread():
    MPI.COMM_SELF.Scan(MPI.IN_PLACE, [bytearray(4), MPI.INT])  # thread


def wrong():
    if world.rank == 0:
        world.Send([bytearray(8), MPI.DOUBLE], 1)  # wrong send
    else:
        world.Recv([bytearray(8), MPI.INT], 0)  # wrong receive


if sys.argv[1:] == ["wrong"]:
    wrong()  # wrong caller
for _ in range(300):  # often enough for Python to specialise the code
    échange()  # first
échange()  # second
list(generator())
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
pkl5.Intracomm(world).bcast("through mpi4py's own Python code")  # library
for number in range(1, 41):  # each takes the memory of the one before
    exec(compile("\n" * (number % 4) + "world.Barrier()", f"made{number // 4:02}", "exec"))
