"""Compiles and runs MPI programs against an installed VeriTrace. See CONTRIBUTING.md."""

from .job import Job, Result
from .mpi import Mpi
from .paths import LONG, PREFIX, ROOT, library, shared_file
from .tool import Veritrace

__all__ = ["Job", "LONG", "Mpi", "PREFIX", "ROOT", "Result", "Veritrace", "library", "shared_file"]
