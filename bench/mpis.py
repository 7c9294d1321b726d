"""The MPI installations, set up for timing: ranks bound to cores, and spinning while they wait."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

LAUNCHER_FLAGS = {
    "openmpi": ["--allow-run-as-root", "--oversubscribe", "--bind-to", "core:overload-allowed",
                "--mca", "pml", "ob1", "--mca", "btl", "self,vader"],
    "mpich": ["-bind-to", "core"],
}


def find_mpis() -> list[str]:
    """The names of the MPIs that scripts/build builds for."""
    script = ["bash", "-c", '. "$0" && find_mpis', str(ROOT / "scripts/lib/build.sh")]
    return subprocess.check_output(script, text=True).split()


@dataclass(frozen=True)
class Mpi:
    name: str

    def command(self, name: str) -> str:
        return shutil.which(f"{name}.{self.name}") or name

    def launcher(self, ranks: int) -> list[str]:
        return [self.command("mpiexec"), *LAUNCHER_FLAGS[self.name], "-n", str(ranks)]
