"""usage: causes.py LIBRARY RDMAREC OUT [SEED [FAULT...]]

The script causes runs this on the cluster's switch. For each fault it starts a job whose ranks are
wrapped by rdmarec, and checks what diagnose says of it. It fails on a wrong host or cause, and on
a finding that is missed in every try.
"""

import json
import os
import random
import shlex
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from job import BYTES_AND_PACKETS, Case

HERE = Path(__file__).resolve().parent
HOSTS = 4
# A machine that is busy with other work may drown a fault.
TRIES = 3
# The finding and the cause that each fault must have.
FAULTS: dict[str, tuple[str | None, str | None]] = {
    "none": (None, None),
    "sleeps": ("late-host", None),
    "pauses": ("stall", None),
    "deadlock": ("hang", None),
    "neighbour": ("late-host", "cpu-wait"),
    "quota": ("late-host", "cpu-quota"),
    "storage": ("late-host", "io-wait"),
    "stopped": ("stall", "stopped"),
    "stays-stopped": ("hang", "stopped"),
    "killed": ("hang", "exited"),
}


def lacks(fault: str) -> str | None:
    if fault == "neighbour" and len(os.sched_getaffinity(0)) < 2:
        return "two CPUs"
    if fault == "quota" and "CPU_CGROUP" not in os.environ:
        return "a cgroup with a CPU quota"
    if fault == "storage" and "DISK_CGROUP" not in os.environ:
        return "a cgroup that throttles the disk"
    return None


def start_ranks(library: str, command: list[str]) -> list[subprocess.Popen[bytes]]:
    def start(*args: str, **settings: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            args, env={**os.environ, **settings}, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )

    with open(command[-1] + ".log", "wb") as log:
        if library == "openmpi":
            return [start(str(HERE / "mpirun"), str(HOSTS), *command)]
        group = {
            "WORLD_SIZE": str(HOSTS),
            "MASTER_ADDR": "node0",
            "MASTER_PORT": "29500",
            "GLOO_SOCKET_IFNAME": "eth0",
        }
        return [
            start(
                str(HERE / "cluster"), "on", f"node{i}", shlex.join(command), RANK=str(i), **group
            )
            for i in range(HOSTS)
        ]


def record(rdmarec: str, capture: Path, case: Case) -> None:
    """Leaves the capture, and beside it the truth."""
    truth = capture.with_suffix(".json")
    truth.write_text(json.dumps(case) + "\n")
    notes = capture.with_suffix(".notes")
    notes.mkdir()
    wrapper = [rdmarec, "record", "--source", "netdev,host", *BYTES_AND_PACKETS]
    with ExitStack() as stack:
        for _ in range(8 if case["fault"] == "neighbour" else 0):
            last_cpu = str(max(os.sched_getaffinity(0)))
            waiting = f"until [ -e {shlex.quote(str(notes))}/began ]; do sleep 0.2; done"
            # In one session, they would all share one turn on the CPU.
            hog = subprocess.Popen(
                ["taskset", "-c", last_cpu, "sh", "-c", f"{waiting}; while :; do :; done"],
                start_new_session=True,
            )
            stack.callback(hog.wait)
            stack.callback(hog.kill)
        ranks = start_ranks(
            case["library"],
            [
                *wrapper,
                "-o",
                str(capture),
                "--",
                sys.executable,
                str(HERE / "causes_rank.py"),
                str(truth),
            ],
        )
        deadline, hung = time.monotonic() + 120, notes / "hung"
        while any(rank.poll() is None for rank in ranks):
            if time.monotonic() > deadline:
                sys.exit(f"{capture.name} does not end: see {truth}.log")
            # The scheduler ends a job that hangs.
            if hung.exists() and time.time() - hung.stat().st_mtime > 6:
                for pid in notes.glob("pid-*"):
                    with suppress(ProcessLookupError):
                        os.kill(int(pid.name.removeprefix("pid-")), signal.SIGKILL)
                hung.unlink()
            time.sleep(0.1)
        while any(capture.glob(".*.inprogress")) and time.monotonic() < deadline:
            time.sleep(0.1)
    ends = [int(line) for line in (notes / "steps").read_text().split()]
    truth.write_text(json.dumps({**case, "step_end_ns": ends}) + "\n")
    for note in notes.iterdir():
        note.unlink()
    notes.rmdir()


def score(rdmarec: str, capture: Path, case: Case) -> str:
    """Returns right, missed or wrong."""
    kind, cause = FAULTS[case["fault"]]
    culprit = [f"node{case['rank']}"]
    findings = json.loads(
        subprocess.check_output([rdmarec, "diagnose", str(capture), "--format", "json"])
    )
    explained = [f for f in findings if f["cause"]]
    if any(f["cause"] != cause or f["hosts"] != culprit for f in explained):
        return "wrong"
    if kind is None or any((f["kind"], f["cause"]) == (kind, cause) for f in findings):
        return "right"
    return "missed"


def main(library: str, rdmarec: str, out: str, seed: str = "0", *faults: str) -> None:
    failed = []
    for fault in faults or FAULTS:
        if need := lacks(fault):
            print(f"{fault}: not run, as it needs {need}", flush=True)
            continue
        for attempt in range(1, 1 + int(os.environ.get("TRIES", TRIES))):
            name = f"{library}-{seed}-{fault}-{attempt}"
            chance = random.Random(name)
            case = {
                "library": library,
                "hosts": HOSTS,
                "job": chance.choice(["allreduce", "alltoall"]),
                "mib": chance.choice([1, 2]),
                "steps": 24,
                "fault": fault,
                "rank": chance.randrange(HOSTS),
                "at": chance.randrange(14, 19),
            }
            record(rdmarec, Path(out, name), case)
            result = score(rdmarec, Path(out, name), case)
            print(f"{name}: {result}", flush=True)
            if result != "missed":
                break
        if result != "right":
            failed.append(fault)
    if failed:
        sys.exit(f"causes: diagnose did not get these right: {', '.join(failed)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
