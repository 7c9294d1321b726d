"""scripts/demo, and with it every program in mpi-examples/."""

import re

from harness import PREFIX, ROOT, job
from harness.paths import SANITIZED, environment


def test_demo(mpi, veritrace, tmp_path):
    result = job.run([*SANITIZED, ROOT / "scripts/demo", "--prefix", PREFIX, "--output", ".",
                      mpi.name],
                     env=environment({"OMPI_MCA_orte_tmpdir_base": tmp_path}), timeout=300)
    for line in ["148933 primes below 2000000", "the token made 20 hops",
                 "INFO: Error checking completed without finding any problems."]:
        assert line in result.output
    assert re.findall(r"ERROR: ([A-Z_:]+): (?:fatal )?error", result.stdout) == [
        "GLOBAL:COLLECTIVE:ROOT_MISMATCH", "GLOBAL:COLLECTIVE:OPERATION_MISMATCH",
        "GLOBAL:MSG:DATATYPE:MISMATCH", "GLOBAL:DEADLOCK:HARD"]
    assert [(row["count"], row["bytes"]) for row in veritrace.csv("messages", "ring.stf")] == [
        (10, 40), (10, 40)]
