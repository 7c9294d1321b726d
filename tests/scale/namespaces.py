"""Simulated hosts: network namespaces on a bridge of their own, with no route to anywhere else.
Each has its own name, monotonic clock, /dev/shm and temporary folder."""

import os
import subprocess
from pathlib import Path

SUBNET = "10.77.0"
CLOCK_STEP_SECONDS = 1000

# Stands in for ssh.
AGENT = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
host=${{1##*.}} && shift
exec ip netns exec {prefix}-$host unshare --uts --mount --fork --kill-child \\
    --time --monotonic $((host * {step})) sh -c "hostname host$host &&
    mount -t tmpfs shm /dev/shm && export TMPDIR={folder}/tmp$host SIMULATED_HOST=$host && $*"
"""


def ip(*words):
    subprocess.run(["ip", *map(str, words)], check=True, capture_output=True)


class Hosts:
    def __init__(self, count, folder):
        self.numbers = range(1, count + 1)
        self.prefix = f"veritrace-test-{os.getpid()}"
        self.agent = Path(folder, "agent")
        self.agent.write_text(
            AGENT.format(prefix=self.prefix, step=CLOCK_STEP_SECONDS, folder=folder))
        self.agent.chmod(0o755)
        for number in self.numbers:
            Path(folder, f"tmp{number}").mkdir()

    def create(self, cleanup):
        """The launcher runs in the namespace that has the bridge, and is none of the hosts."""
        for name in ["hub", *self.numbers]:
            ip("netns", "add", f"{self.prefix}-{name}")
            cleanup.callback(ip, "netns", "delete", f"{self.prefix}-{name}")
            ip("-n", f"{self.prefix}-{name}", "link", "set", "lo", "up")
        hub = ["-n", f"{self.prefix}-hub"]
        ip(*hub, "link", "add", "eth0", "up", "type", "bridge")
        ip(*hub, "address", "add", f"{SUBNET}.254/24", "dev", "eth0")
        for number in self.numbers:
            host = f"{self.prefix}-{number}"
            ip(*hub, "link", "add", f"port{number}", "up", "master", "eth0", "type", "veth",
               "peer", "name", "eth0", "netns", host)
            ip("-n", host, "address", "add", f"{SUBNET}.{number}/24", "dev", "eth0")
            ip("-n", host, "link", "set", "eth0", "up")

    def options(self, mpi):
        """For mpi.run(). Ranks are dealt round the hosts: rank r runs on host r % count + 1."""
        addresses = ",".join(f"{SUBNET}.{number}" for number in self.numbers)
        options = {"wrapper": ["ip", "netns", "exec", f"{self.prefix}-hub"]}
        if mpi.name == "openmpi":
            return options | {
                "launcher_args": ["--host", addresses, "--map-by", "node:oversubscribe"],
                "launcher_env": {"OMPI_MCA_plm": "rsh", "OMPI_MCA_plm_rsh_agent": self.agent,
                                 "PRTE_MCA_plm": "ssh", "PRTE_MCA_plm_ssh_agent": self.agent,
                                 "OMPI_MCA_plm_rsh_no_tree_spawn": 1, "OMPI_MCA_rtc": "^hwloc",
                                 "OMPI_MCA_btl": "self,vader,tcp",
                                 "OMPI_MCA_btl_tcp_if_include": "eth0"}}
        # Over UCX's TCP, plain MPICH 4.0 mostly hangs in MPI_Finalize. So only its launcher uses
        # the network, and messages go through UCX's shared memory.
        return options | {
            "launcher_args": ["-launcher", "rsh", "-launcher-exec", self.agent, "-iface", "eth0",
                              "-hosts", addresses],
            "launcher_env": {"UCX_TLS": "self,posix"}}
