"""Prints the time of an mpi4py round trip of 8 bytes, and of a send to nobody, at their best."""

import sys
import time
from collections.abc import Callable

from mpi4py import MPI

TURNS = 150
ITERATIONS = 200

world = MPI.COMM_WORLD
message = [bytearray(8), MPI.BYTE]


def ping() -> None:
    for _ in range(ITERATIONS):
        world.Send(message, 1)
        world.Recv(message, 1)


def pong() -> None:
    for _ in range(ITERATIONS):
        world.Recv(message, 0)
        world.Send(message, 0)


def send_to_nobody() -> None:
    for _ in range(ITERATIONS):
        world.Send(message, MPI.PROC_NULL)


def report(label: str, turn: Callable[[], None]) -> None:
    seconds = []
    for _ in range(TURNS):
        start = time.perf_counter()
        turn()
        seconds.append(time.perf_counter() - start)
    if world.rank == 0:
        sys.stdout.write(f"{label} {min(seconds) / ITERATIONS * 1e9:.1f}\n")


report("pingpong", pong if world.rank else ping)
report("send", send_to_nobody)
