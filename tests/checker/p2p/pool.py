"""For python -m mpi4py.futures."""

from mpi4py.futures import MPIPoolExecutor

if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        print(sum(pool.map(abs, range(-20, 0))))
