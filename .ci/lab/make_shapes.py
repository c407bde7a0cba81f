"""usage: make_shapes.py HOSTS SEED LAYOUT[:FAULT,...]...

Prints a list of cases for shapes.py: each layout without a fault, and then with the faults
named, or with two drawn by chance.
A layout is a job of shapes.py, or one of PyTorch's pipeline schedules, such as Interleaved1F1B.
"""

import json
import random
import sys
from typing import Any

Case = dict[str, Any]


def workload(draw: random.Random, hosts: int, layout: str) -> Case:
    work: Case = {
        "steps": 14,
        "rate": draw.choice(["1kHz", "500Hz"]),
        "jitter": draw.choice([0.01, 0.02, 0.03]),
    }
    work["optimizer"] = round(draw.uniform(0.01, 0.03), 3)
    if layout.islower():
        sizes = {
            "job": layout,
            "layers": draw.choice([3, 4, 5]),
            "mib": draw.choice([0.25, 0.5, 0.75]),
        }
        if layout == "tensor":
            sizes |= {"activation_kib": draw.choice([128, 256]), "mib": 1.5}
        return {**work, **sizes, "group": 2, "compute": round(draw.uniform(0.015, 0.025), 4)}
    stages = hosts if hosts <= 4 else hosts // 2
    sizes = {
        "stages": stages,
        "microbatches": stages * 2,
        "activation_kib": draw.choice([96, 128, 192]),
        "mib": draw.choice([1, 2]),
    }
    return {
        **work,
        **sizes,
        "job": "pipeline",
        "schedule": layout,
        "compute": round(draw.uniform(0.01, 0.014), 4),
    }


def fault(draw: random.Random, hosts: int, kind: str) -> Case:
    rank = draw.randrange(hosts)
    settings: dict[str, Case] = {
        "late": {"rank": rank, "extra": round(draw.uniform(0.3, 0.6), 2)},
        "slow-tx": {"rank": rank, "share": draw.choice([0.25, 0.4])},
        "slow-rx": {"rank": rank, "share": draw.choice([0.25, 0.4])},
        "stall": {
            "rank": rank,
            "at": draw.randrange(6, 12),
            "seconds": round(draw.uniform(1.2, 1.8), 1),
        },
        "hang": {"rank": rank, "at": 11, "seconds": 4},
        "heavy-stage": {"last_stage": round(draw.uniform(1.4, 1.7), 2)},
        "uneven": {"jitter": 0.25},
    }
    return {"fault": kind, **settings[kind]}


def main(hosts: int, seed: str, layouts: list[str]) -> None:
    draw = random.Random(seed)
    cases: list[Case] = []
    for layout, _, named in (text.partition(":") for text in layouts):
        work, twin = workload(draw, hosts, layout), f"{seed}-{len(cases):02}"
        cases.append({"name": twin, **work, "fault": "none"})
        for kind in (
            named.split(",")
            if named
            else ["late", draw.choice(["slow-tx", "slow-rx", "stall", "hang", "uneven"])]
        ):
            cases.append(
                {
                    "name": f"{seed}-{len(cases):02}",
                    **work,
                    **fault(draw, hosts, kind),
                    "twin": twin,
                }
            )
    print(json.dumps(cases, indent=1))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], sys.argv[3:])
