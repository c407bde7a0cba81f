"""usage: causes_rank.py TRUTH.json

One rank of a job that causes.py has started. Each step reads a batch from the disk, prepares it on
the CPU, sleeps as if a GPU were at work, and runs a collective.
"""

import json
import mmap
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

from job import Gloo, OpenMPI, make_step

BATCH_BYTES = 256 << 10
# The hosts share their cores, so they compute for long only where the fault needs it.
CPU_SECONDS = {"neighbour": 0.02, "quota": 0.03}
GPU_SECONDS = 0.12
PAUSE_SECONDS = 2
# The script cluster mounts the cgroups here, as a host gets a /sys of its own.
CGROUPS = Path("/run/netns/.cgroup")


def take_place(fault: str, is_mine: bool) -> None:
    if fault == "neighbour":
        cpus = os.sched_getaffinity(0)
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), {max(cpus)} if is_mine else cpus - {max(cpus)})
    variable = {"quota": "CPU_CGROUP", "storage": "DISK_CGROUP"}.get(fault)
    if variable and is_mine:
        (CGROUPS / os.environ[variable] / "cgroup.procs").write_text(str(os.getpid()))


def strike(fault: str, notes: Path) -> None:
    if fault in ("deadlock", "stays-stopped", "killed"):
        (notes / "hung").touch()
    if fault == "stopped":
        subprocess.Popen(["sh", "-c", f"sleep {PAUSE_SECONDS}; kill -CONT {os.getpid()}"])
    if fault in ("stopped", "stays-stopped"):
        os.kill(os.getpid(), signal.SIGSTOP)
    elif fault == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    elif fault in ("pauses", "deadlock"):
        time.sleep(PAUSE_SECONDS if fault == "pauses" else 1000)


def main(truth: Path) -> None:
    case, notes = json.loads(truth.read_text()), truth.with_suffix(".notes")
    (notes / f"pid-{os.getpid()}").touch()
    library = OpenMPI() if case["library"] == "openmpi" else Gloo()
    step = make_step(library, case["job"], case["mib"])
    is_mine, chance = library.rank == case["rank"], random.Random(f"{truth.name} {library.rank}")
    fault = case["fault"] if is_mine else "none"

    data, batch = notes / f"data-{library.rank}", mmap.mmap(-1, BATCH_BYTES)
    with data.open("wb") as file:
        file.write(chance.randbytes(BATCH_BYTES))
        file.flush()
        os.fsync(file.fileno())
    disk = os.open(data, os.O_RDONLY | (os.O_DIRECT if "DISK_CGROUP" in os.environ else 0))

    def compute(_share: float) -> None:
        os.preadv(disk, [batch], 0)
        done = time.thread_time() + CPU_SECONDS.get(case["fault"], 0.002)
        while time.thread_time() < done:
            pass
        time.sleep(GPU_SECONDS * (chance.gauss(1, 0.02) + (fault == "sleeps")))

    take_place(case["fault"], is_mine)
    (notes / "began").touch()
    library.barrier()
    with open(notes / "steps" if library.rank == 0 else os.devnull, "w") as ends:
        for number in range(case["steps"]):
            if number == case["at"]:
                strike(fault, notes)
            step(compute)
            print(time.time_ns(), file=ends, flush=True)
    library.barrier()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
