"""One MPI installation: its compilers and its launcher."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from . import job
from .paths import DEPENDENCIES, PREFIX, ROOT, SANITIZER, environment, library, source_file

DEFAULT_FLAGS = ("-g", "-O1", "-Wall", "-Wextra", "-Werror")
COMPILERS = {".c": "mpicc", ".cc": "mpicxx", ".cpp": "mpicxx", ".f": "mpif90", ".f90": "mpif90"}
SYSTEM_PYTHON = "/usr/bin/python3"

# Quick to start and to die, and content with root and with more ranks than cores.
LAUNCHER_ENVIRONMENT = {
    "openmpi": {
        "OMPI_ALLOW_RUN_AS_ROOT": 1,
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
        "OMPI_MCA_rmaps_base_oversubscribe": 1,
        "OMPI_MCA_hwloc_base_binding_policy": "none",
        "OMPI_MCA_mpi_yield_when_idle": 1,
        "OMPI_MCA_odls_base_sigkill_timeout": 0,
        "OMPI_MCA_plm": "isolated",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
        "OMPI_MCA_btl_tcp_if_include": "lo",
        "OMPI_MCA_osc": "^ucx",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        "PRTE_MCA_hwloc_default_binding_policy": "none",
    },
    "mpich": {"UCX_TLS": "self,sm", "UCX_LOG_LEVEL": "error"},
}
LAUNCHER_ENVIRONMENT["standard"] = LAUNCHER_ENVIRONMENT["mpich"]
SKIP_DEVICE_DISCOVERY = {"HWLOC_COMPONENTS": "-pci,-opencl,-gl,-linuxio",
                         "HWLOC_PLUGINS_PATH": "/dev/null"}


def find_mpis():
    """The names of the MPIs that scripts/build builds for."""
    return subprocess.run(["bash", "-c", '. "$0" && find_mpis', ROOT / "scripts/lib/build.sh"],
                          check=True, stdout=subprocess.PIPE, text=True).stdout.split()


class Mpi:
    def __init__(self, name, cache):
        self.name = name
        self._cache = cache

    def __repr__(self):
        return self.name

    def command(self, name):
        """The path of this MPI's `mpicc`, `mpiexec`, ..."""
        if (self.name, name) == ("standard", "mpif90"):
            pytest.skip("MPICH has no Fortran bindings for the standard's binary interface")
        path = shutil.which(f"{name}.{self.name}") or shutil.which(name)
        return path or pytest.skip(f"{self.name} has no {name}")

    @property
    def launches_with_prrte(self):
        """Whether the launcher is that of Open MPI 5."""
        return self.name == "openmpi" and "OpenRTE" not in job.run(
            [self.command("mpiexec"), "--version"], env=environment()).stdout

    def compile(self, *sources, flags=(), name=None, shared=False, relink=None):
        """Builds a program once per test run and returns its path.

        `flags` follow the sources, so they may name libraries. `relink` names one of our
        libraries ("VT"), which is then linked the way the manual tells users to.
        """
        paths = [source_file(source) for source in sources]
        name = name or (f"lib{paths[0].stem}.so" if shared else paths[0].stem)
        command = [self.command(COMPILERS[paths[0].suffix.lower()]), *DEFAULT_FLAGS,
                   *(("-shared", "-fPIC") if shared else ()), "-o", name, *paths, *flags]
        if relink:
            script = (f'. "$0" {self.name} && exec "$@" -I"$VT_ROOT/include" -L"$VT_LIB_DIR" '
                      f'-l{relink} $VT_ADD_LIBS')
            command = ["bash", "-c", script, PREFIX / "env/vars.sh", *command]
        return self._build_once(command, paths, name)

    def _build_once(self, command, sources, name):
        recipe = repr((command, [source.read_bytes() for source in sources]))
        folder = self._cache / hashlib.sha256(recipe.encode()).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / name).exists():
                result = job.run(command, cwd=folder, env=environment(), check=False)
                if "created by a different version of GNU Fortran" in result.stderr:
                    pytest.skip(f"the Fortran modules of {self.name} are for another gfortran")
                if result.returncode != 0:
                    pytest.fail(f"the command failed\n{result}")
        return folder / name

    @property
    def python(self):
        """The command for a Python whose mpi4py uses this MPI. Skips the test if there is none."""
        if os.environ.get("VERITRACE_MPIS"):
            pytest.skip("mpi4py is built for the system's MPI")
        private = DEPENDENCIES / f"mpi4py-{self.name}/python"
        command = private if private.exists() else Path(SYSTEM_PYTHON)
        probe = ("import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; "
                 "print(MPI.get_vendor()[0])")
        vendor = job.run([command, "-c", probe], env=environment(), check=False).stdout
        if vendor.strip().lower().replace(" ", "") != self.name:
            pytest.skip(f"no mpi4py for {self.name}; scripts/test gets one if it finds micromamba")
        return command

    def start(self, program, *, ranks=2, args=(), env=None, preload=None, launcher_args=(),
              launcher_env=None, wrapper=(), **options):
        """Starts a job in the background and returns it, for use in a `with` statement.

        `program` is a path or a list of words. `env` and `preload` (a library or a list of them)
        reach the ranks only. `wrapper` is a command that runs the launcher. The other
        options are Job's.
        """
        words = program if isinstance(program, (list, tuple)) else [program]
        settings = [f"{name}={value}" for name, value in self._rank_env(env, preload).items()]
        command = [*wrapper, self.command("mpiexec"), *launcher_args, "-n", ranks,
                   "env", *settings, *words, *args]
        # Launchers that start together race for Open MPI's default session folder.
        session = tempfile.TemporaryDirectory(prefix="vt-", ignore_cleanup_errors=True)
        private = {"OMPI_MCA_orte_tmpdir_base": session.name,
                   "OMPI_MCA_btl_vader_backing_directory": session.name}
        started = job.Job(command, **options, env=environment(
            LAUNCHER_ENVIRONMENT[self.name] | SKIP_DEVICE_DISCOVERY | private
            | (launcher_env or {})))
        started.cleanup.enter_context(session)
        return started

    def run(self, program, *, check=True, **options):
        """Runs a job as start() describes. A status other than 0 fails unless check=False."""
        with self.start(program, **options) as started:
            return started.wait(check)

    def _rank_env(self, env, preload):
        env = dict(env or {})
        names = preload if isinstance(preload, (list, tuple)) else [preload]
        names = [None if SANITIZER in names else SANITIZER, *names, env.get("LD_PRELOAD")]
        libraries = [library(name) for name in names if name]
        if self.name != "openmpi":
            shim = ROOT / "tests/harness/yield.c"
            command = ["cc", *DEFAULT_FLAGS, "-shared", "-fPIC", "-o", "yield.so", shim, "-ldl"]
            libraries.append(self._build_once(command, [shim], "yield.so"))
        if libraries:
            env["LD_PRELOAD"] = ":".join(map(str, libraries))
        return env
