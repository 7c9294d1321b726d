"""Where things are, and the environment that jobs start from."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("VERITRACE_PREFIX", ROOT / "build/prefix")).resolve()
DEPENDENCIES = ROOT / "build/deps"
SHARED = Path(os.environ.get("VERITRACE_SHARED", ROOT.parent / "shared")).resolve()
LONG = os.environ.get("VERITRACE_LONG") == "1"  # set by scripts/test-long
SANITIZER = os.environ.get("VERITRACE_SANITIZER")  # its library; set by scripts/test-sanitized
# For a command that preloads our libraries by itself. Without it, MPICH's constructors would call
# them before the sanitizer has started.
SANITIZED = ["env", f"LD_PRELOAD={SANITIZER}"] if SANITIZER else []


def library(name):
    """The installed library called `name` ("VT", "VTmc"). A path is returned as it is."""
    if "/" in str(name) or ".so" in str(name):
        return Path(name)
    path = PREFIX / "lib" / f"lib{name}.so"
    if not path.exists():
        pytest.fail(f"{path} is missing: run scripts/build", pytrace=False)
    return path


def shared_file(name):
    """A data file that is kept outside the repository. Skips the test if it is absent."""
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in {SHARED}; set VERITRACE_SHARED")
    return SHARED / name


def environment(extra=None):
    """This process's environment without the developer's own VeriTrace settings, plus `extra`."""
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith(("VT_", "DEBUGINFOD_"))}
    return inherited | {name: str(value) for name, value in (extra or {}).items()}


def source_file(name):
    """Resolves `name` against the running test's folder, or else against the repository."""
    test_file = os.environ["PYTEST_CURRENT_TEST"].split("::")[0]
    beside_test = (ROOT / test_file).parent / name
    return beside_test if beside_test.exists() else ROOT / name
