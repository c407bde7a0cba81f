"""usage: make_cases.py gloo|openmpi HOSTS SEED

Prints a list of cases for record-cases: each job with each fault. A faulty case names its
`twin`, the same job without the fault, against which the fault's cost is measured.
"""

import json
import random
import sys
from typing import Any

Case = dict[str, Any]


def workload(draw: random.Random, job: str) -> Case:
    return {
        "job": job,
        "steps": 30,
        "mib": draw.choice([1.5, 2, 3]),
        "compute": round(draw.uniform(0.12, 0.22), 3),
        "jitter": draw.choice([0.01, 0.02, 0.04]),
    }


def faults(draw: random.Random) -> list[Case]:
    return [
        {"fault": "late", "extra": round(draw.uniform(0.15, 0.4), 2)},
        {"fault": "sometimes-late", "extra": round(draw.uniform(0.4, 0.8), 2)},
        {"fault": draw.choice(["slow-tx", "slow-rx"]), "share": draw.choice([0.4, 0.5, 0.6])},
        {"fault": "stall", "at": draw.randrange(8, 25), "seconds": round(draw.uniform(1, 2), 1)},
    ]


def main(library: str, hosts: int, seed: str) -> None:
    draw = random.Random(seed)
    cases: list[Case] = []

    def add(case: Case) -> str:
        name = f"{seed}-{len(cases):02}"
        cases.append({"name": name, "rate": draw.choice(["1kHz", "1kHz", "200Hz"]), **case})
        return name

    for job in ["allreduce", "sharded", "alltoall"] + ["ddp"] * (library == "gloo"):
        work = workload(draw, job)
        twin = add({**work, "fault": "none"})
        for fault in faults(draw):
            add({**work, **fault, "rank": draw.randrange(hosts), "twin": twin})
    print(json.dumps(cases, indent=1))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
