"""Traces with known times, in milliseconds."""

import random

from analyzer.planted import GPU, Trace


def solver(name="solver.stf", slowness=1):
    """Four steps of 25 ms on three ranks. Rank 1 is late with its sends, most of all in step 2."""
    trace = Trace(3, hosts=["a", "a", "b"])
    for rank in trace:
        counter = rank.id_of("COUNTER", "cells", rank.id_of("STRING", "App"),
                             rank.id_of("STRING", "k"), 0, 0, 2, 0, 0)
        for step in range(4):
            at, size = 25 * step, 1000 * (step + 1)
            ready = at + (18 if step == 2 else 10)
            with rank.inside("step", at, at + 25, line=10):
                rank.put("COUNT", counter, at=at, values=[10 * step + rank.rank])
                if rank.rank == 1:
                    rank.call("compute", at, ready, line=11)
                    rank.send(ready, ready + 1, to=0, size=size, tag=step, line=12)
                elif rank.rank == 0:
                    rank.call("compute", at, at + 2 * slowness, line=11)
                    rank.recv(at + 4, ready + 2, source=1, size=size, tag=step, line=13)
                    rank.send(ready + 2, ready + 3, to=2, size=64, tag=9, line=14)
                else:
                    request = rank.irecv(at, source=0, size=64, tag=9)
                    rank.call("compute", at + 1, at + 15, line=11)
                    rank.polls(at + 15, at + 19, count=40, busy=1)
                    rank.wait(at + 22, at + 22, request)
                rank.collective("Allreduce", at + 23, at + 24, sent=8, received=8, line=15)
    queue = trace[0].thread(GPU)
    with queue.inside("jacobi", 30, 45, group="GPU_Kernel"):
        queue.put("GPU_WORK", 0, 0, 4, 64, values=[1])
    return trace.write(name)


def crowd(ranks, straggler):
    """32 ranks a node, which all wait at a barrier for one."""
    trace = Trace(ranks, hosts=[f"node{rank // 32}" for rank in range(ranks)])
    for rank in trace:
        rank.collective("Barrier", 90 if rank.rank == straggler else 10 + rank.rank % 5, 100)
    return trace.write("crowd.stf")


def long_run(steps, name="long.stf"):
    """Two ranks in blocks of 500 steps, with a range that crosses calls and blocks."""
    trace = Trace(2)
    jitter = random.Random(1).random
    for rank in trace:
        with rank.inside("main", 0, steps + 1):
            for step in range(steps):
                with rank.inside("step", step, step + 0.9):
                    if step % 700 == 100:
                        (rank.pop if step % 1400 > 700 else
                         lambda at: rank.push("phase", at))(step + 0.1)
                    if rank.rank == 0:
                        rank.send(step + 0.2 + jitter() / 4, step + 0.5, to=1, size=step)
                    else:
                        rank.recv(step + 0.1 + jitter() / 10, step + 0.6, source=0, size=step)
                    if step % 500 == 499:
                        rank.flush()
    return trace.write(name)
