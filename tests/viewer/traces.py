"""Traces with known times, in milliseconds."""

import random

from analyzer.planted import GPU, MS, START, Trace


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


def application(ranks, steps=40):
    """16 ms of work in each half of a step, shared out. Rank 1 is 40 ms late in step 23.
    The ranks of host a share a CPU, and rank 2 grows from 100 to 500 MB."""
    trace, time = Trace(ranks, hosts="aabb"[:ranks]), 0
    for step in range(steps):
        for path in ("main:30 > assemble:17 > mp_sum:10", "main:31 > chemistry:22 > mp_sum:10"):
            ready = time + 16 / ranks
            late = 40 if step == 23 and "chemistry" in path and ranks > 1 else 0
            time = ready + late + 0.5
            for rank in trace:
                rank.collective("Allreduce", ready + late * (rank.rank == 1), time, sent=8,
                                received=8, line=path)
    for rank, cpus in zip(trace, ["0", "0", "0-1", "2-3"]):
        for tenth in range(11):
            elapsed = round(time * MS * tenth / 10)
            queued = elapsed // 2 if rank.rank < 2 else 0
            size = 100 + 40 * tenth * (rank.rank == 2)
            rank.definitions.put("USAGE", START + elapsed, elapsed - queued, 0, queued,
                                 size * 10 ** 6, 0)
            rank.definitions.put("THREAD_USAGE", 1, START + elapsed, elapsed - queued, 1, text=cpus)
    return trace.write(f"app-{ranks}.stf")


def oddities():
    """Three ranks on two hosts. Rank 2 crashes at 40 ms, and rank 0 hangs from 60 to 100 ms."""
    trace = Trace(3, hosts=["a", "a", "b"])
    first, second, third = trace
    first.definitions.put("GROUP", 1, 2, -1, text="Workers")
    requests = [first.irecv(1, source=1, tag=tag) for tag in range(70)]
    first.wait(2, 10, *requests, name="MPI_Waitall", line=20)
    first.polls(11, 20, count=46, busy=0.15)
    first.send(20, 28, to=1, tag=100, size=10 ** 6, line=21)
    domain = first.id_of("FUNCTION", "phase", first.id_of("STRING", "NVTX"),
                         first.id_of("STRING", "solver"), 0)
    first.put("PUSH", domain, 0, 0, 0, at=30)
    first.put("MARK", first.function("converged", "NVTX"), 0, 0, at=35)
    first.put("ATTRIBUTE", first.id_of("LABEL", "residual"), 0, values=[17])
    first.pop(40)
    for call in range(4000):
        first.call("brief", 40 + call / 200, 40 + call / 200 + 0.002)
    first.recv(60, None, source=2, line=22)

    for tag in range(70):
        second.send(3 + tag / 10, 3.05 + tag / 10, to=0, tag=tag, line=30)
    second.recv(26, 28, source=0, tag=100, size=10 ** 6, line=31)
    for validity, name in enumerate(["before", "point", "after", "curve"]):
        second.id_of("COUNTER", name, *[second.id_of("STRING", text) for text in ("App", "k")],
                     0, 0, validity, 0, 0)
    for at, value in [(40, 10), (60, 30)]:
        for (kind, _, _), counter in list(second.ids.items()):
            if kind == "COUNTER":
                second.put("COUNT", counter, at=at, values=[value])
    second.call("work", 60, 100)
    for _ in range(2):
        second.worker().call("parallel", 60, 90, group="OpenMP")

    third.call("work", 0, 40)
    third.die(11)
    second.die(15)
    first.die(15, at=100)
    return trace.write("oddities.stf")


def chatter():
    """60,000 messages. The largest is also the briefest, and rank 2 sends 88 brief small ones."""
    trace = Trace(3)
    for step in range(60000):
        sender = 2 if step % 682 == 5 else 1
        size = 10 ** 7 if step == 31234 else 100 if sender == 2 else 2000
        length = 0.5 if size == 2000 else 0.01
        trace[sender].send(step, step + length, to=0, size=size)
        trace[0].recv(step, step + length, source=sender, size=size)
    return trace.write("chatter.stf")


def crowd(ranks, straggler, setup=0):
    """32 ranks a node, which all wait at a barrier for one. MPI_Init ends at `setup`."""
    trace = Trace(ranks, hosts=[f"node{rank // 32}" for rank in range(ranks)], bare=True)
    for rank in trace:
        rank.call("MPI_Init", setup * (rank.rank * 37 % 64) / 80, setup)
        arrival = 90 if rank.rank == straggler else 10 + rank.rank % 5
        rank.collective("Barrier", setup + arrival, setup + 100)
        rank.finalize(setup + 100)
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
