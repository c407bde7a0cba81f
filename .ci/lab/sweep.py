"""usage: sweep.py TRUTH.json SECONDS [SLOW_RANK]

One rank of an all-to-all through message sizes, each for about so many seconds. It prints as
the OSU benchmarks do. The slow rank sends at half its link's speed.

TRUTH.json gets, for each size, the bytes of its messages and those that the kernel counted.
"""

import json
import sys
import time
from pathlib import Path

from job import OpenMPI, set_link

SIZES = [4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20]


def sent_bytes() -> int:
    return int(Path("/sys/class/net/eth0/statistics/tx_bytes").read_text())


def exchange(library: OpenMPI, size: int, iterations: int) -> float:
    """Returns the seconds of an iteration."""
    start = time.monotonic()
    for _ in range(iterations):
        library.all_to_all(size * library.size / (1 << 20))
    library.barrier()
    return (time.monotonic() - start) / iterations


def main(truth: str, seconds: str, slow_rank: str = "-1") -> None:
    library = OpenMPI()

    def say(line: str) -> None:
        if library.rank == 0:
            print(line, flush=True)

    if library.rank == int(slow_rank):
        set_link(library.rank, "slow-tx", 0.5)
    exchange(library, SIZES[0], 10)  # the first messages open the connections
    trials = [exchange(library, size, 1 + SIZES[-1] // size // 8) for size in SIZES]
    counts = library.world.bcast([int(float(seconds) / trial) + 1 for trial in trials])
    library.barrier()
    say("# OSU MPI All-to-All Personalized Exchange Latency Test v7.4")
    say("# Size       Avg Latency(us)")
    readings = [sent_bytes()]
    for size, count in zip(SIZES, counts, strict=True):
        latency = exchange(library, size, count)
        readings.append(sent_bytes())
        say(f"{size:<10d}{latency * 1e6:18.2f}")
    time.sleep(0.1)
    totals = [sum(column) for column in zip(*library.world.allgather(readings), strict=True)]
    pairs = library.size * (library.size - 1)
    rows = [
        {"size": size, "payload": size * count * pairs, "counted": totals[i + 1] - totals[i]}
        for i, (size, count) in enumerate(zip(SIZES, counts, strict=True))
    ]
    if library.rank == 0:
        Path(truth).write_text(json.dumps(rows) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
