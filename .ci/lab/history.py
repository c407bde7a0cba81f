"""usage: cluster 8 400mbit python3 history.py RDMAREC OUT

Runs five Open MPI jobs under recorders that know nothing of them. rdmarec jobs must list
the five, and put first the host that is late in three. The truth is left in OUT.json.
"""

import json
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from job import BYTES, Case, OpenMPI, make_step, run_steps

HERE = Path(__file__).resolve().parent
HOSTS, LATE = 8, 2
# The jobs of a round overlap.
ROUNDS: list[list[Case]] = [
    [
        {"hosts": [0, 1, 2, 3], "job": "allreduce", "mib": 2, "compute": 0.15, "steps": 30},
        {"hosts": [4, 5, 6], "job": "alltoall", "mib": 2, "compute": 0.26, "steps": 24},
    ],
    [
        {"hosts": [2, 5, 6, 7], "job": "alltoall", "mib": 1, "compute": 0.2, "steps": 24},
        {"hosts": [0, 1, 3], "job": "sharded", "mib": 1, "compute": 0.3, "steps": 18},
    ],
    [{"hosts": [1, 2, 4, 6, 7], "job": "allreduce", "mib": 1, "compute": 0.12, "steps": 30}],
]


def names(case: Case) -> list[str]:
    return [f"node{host}" for host in case["hosts"]]


def rank(case: Case) -> None:
    library = OpenMPI()
    fault = "late" if case["hosts"][library.rank] == LATE else "none"
    step = make_step(library, case["job"], case["mib"])
    run_steps(library, {**case, "name": "history", "extra": 0.4}, fault, step)


def launch(case: Case) -> None:
    command = [sys.executable, "-B", __file__, json.dumps(case)]
    subprocess.run(
        [HERE / "mpirun", ",".join(names(case)), *command], stdin=subprocess.DEVNULL, check=True
    )


def record(rdmarec: str, out: str) -> None:
    what = ["--source", "netdev", *BYTES, "--rate", "250Hz"]
    command = shlex.join(["exec", rdmarec, "record", *what, "-o", out])
    recorders = [
        subprocess.Popen(
            [HERE / "cluster", "on", f"node{host}", command], stderr=subprocess.DEVNULL
        )
        for host in range(HOSTS)
    ]
    with ThreadPoolExecutor() as pool:
        for cases in ROUNDS:
            time.sleep(1)
            list(pool.map(launch, cases))
    time.sleep(1)
    for recorder in recorders:
        recorder.send_signal(signal.SIGTERM)
    for recorder in recorders:
        recorder.wait()


def main(rdmarec: str, out: str) -> None:
    cases = [case for cases in ROUNDS for case in cases]
    Path(out + ".json").write_text(json.dumps({"late": f"node{LATE}", "jobs": cases}) + "\n")
    record(rdmarec, out)
    ask = [rdmarec, "jobs", out, "--format", "json"]
    listed = [job["hosts"] for job in json.loads(subprocess.check_output(ask))]
    if sorted(listed) != sorted(map(names, cases)):
        sys.exit(f"history: jobs lists {listed}")
    worst = json.loads(subprocess.check_output([*ask, "--by", "host"]))[0]
    if (worst["host"], worst["blamed"]) != (f"node{LATE}", 3):
        sys.exit(f"history: the worst host is node{LATE}, in 3 jobs, not {worst}")


if __name__ == "__main__":
    if len(sys.argv) == 2:
        rank(json.loads(sys.argv[1]))
    else:
        main(*sys.argv[1:])
