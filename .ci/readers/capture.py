"""Records the capture that the engines read, and says what is true of it."""

import json
import shutil
import socket
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

Row = dict[str, Any]
Key = tuple[Any, ...]

SECOND = 10**9
PERIOD = SECOND // 10

# Only host d has fillers, and its counters restart every second.
HOSTS = {
    "a": ["--label", "job=train", "--sim-devices", "2"],
    "b": ["--label", "job=train", "--rate", "500Hz"],
    "c": ["--label", "job=serve", "--rotate", "1s", "--source", "sysfs", "--sysfs", "sys"],
    "d": ["--label", "job=serve", "--sim-counters", "12", "--sim-fault", "resets"],
}

# Host e has only an interface. Host a has one too, whose bytes must not add to its ports'.
LOOPBACK = ["--source", "netdev", "--device", "lo", "--counter", "net.?x_bytes"]
HOSTS["a"] += ["--source", "netdev", "--device", "lo", "--device", "sim*"]

# Host c also has a port with a counter that is stuck, and one that refreshes slowly.
PORT_FILES = {"counters/link_downed": 255, "hw_counters/tx_pkts": 7, "hw_counters/lifespan": 500}


def record(folder: Path) -> None:
    """Record five hosts at once, for long enough that 32 bits of clock_cycles wrap."""
    for name, value in PORT_FILES.items():
        file = Path("sys/class/infiniband/nic0/ports/1", name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{value}\n")
    job = "rdmarec mark warm-up; sleep 1; rdmarec mark run; sleep 2"
    recorders = [
        subprocess.Popen(
            ["rdmarec", "record", "--source", "sim", "--host", host, *options, "-o", str(folder)]
            + (["--", "sh", "-c", job] if host == "a" else ["--duration", "3s"])
        )
        for host, options in HOSTS.items()
    ]
    alone = ["--host", "e", "--label", "job=tcp", "--duration", "3s", "-o", str(folder)]
    recorders.append(subprocess.Popen(["rdmarec", "record", *LOOPBACK, *alone]))
    with socket.socket(type=socket.SOCK_DGRAM) as talker:
        talker.bind(("127.0.0.1", 0))
        while any(recorder.poll() is None for recorder in recorders):
            talker.sendto(bytes(1000), talker.getsockname())
            time.sleep(0.01)
    statuses = [recorder.wait() for recorder in recorders]
    if any(statuses):
        raise RuntimeError(f"the recorders ended with {statuses}")
    # Other engines must pass over a file that is still being written.
    (folder / ".e-20260101T000000Z-0-000001.inprogress").write_bytes(b"PAR1")


def record_overlapping(folder: Path) -> None:
    """Record one port four times: 1 lies within 0, 2 outlasts 0, and 3 outlasts 2."""
    jobs = ["always", "short", "long", "long"]
    running: dict[int, subprocess.Popen[bytes]] = {}
    for i in (0, 1, 1, 2, 0, 3, 2, 3):
        own = folder.with_name(f"recorder{i}")
        if i in running:
            running[i].terminate()
            running[i].wait()
            shutil.copytree(own, folder, dirs_exist_ok=True)
        else:
            options = ["--host", "f", "--label", f"job={jobs[i]}", "--rate", f"{500 + 100 * i}Hz"]
            command = ["rdmarec", "record", "--source", "sim", "--duration", "2m", *options]
            running[i] = subprocess.Popen([*command, "-o", str(own)])
            while not any(own.glob(".*.inprogress")) and running[i].poll() is None:
                time.sleep(0.01)
        time.sleep(0.2)
    subprocess.run(["rdmarec", "mark", "all", "-o", str(folder), "--at", "0s"], check=True)


def query(folder: Path, *options: str) -> list[Row]:
    command = ["rdmarec", "query", str(folder), "--all", "--format", "json", *options]
    rows: list[Row] = json.loads(subprocess.check_output(command))
    return rows


def samples(folder: Path) -> dict[Key, list[Row]]:
    """Return each series' rows, in time order."""
    series = defaultdict(list)
    for file in sorted(folder.glob("*.parquet")):
        for row in pq.read_table(file).to_pylist():
            series[row["host"], row["device"], row["counter"]].append(row)
    return series


def increases(series: dict[Key, list[Row]], counter: str) -> Iterator[tuple[Row, int]]:
    """Yield each row of a counter with its increase by docs/sim.md, from its times alone."""
    for (host, device, name), rows in series.items():
        if name == counter:
            values = [simulated(host, device, counter, row["time_ns"]) for row in rows]
            yield rows[0], 0
            for row, (before, after) in zip(rows[1:], pairwise(values), strict=True):
                yield row, max(after - before, 0)
        elif (host, name) == ("e", f"net.{counter}"):  # the kernel's own count
            yield rows[0], 0
            for earlier, row in pairwise(rows):
                yield row, row["value"] - earlier["value"]


def simulated(host: str, device: str, counter: str, time_ns: int) -> int:
    running = time_ns - (10_000_000 if device == "sim1/1" else 0)
    counting = running % SECOND if "resets" in HOSTS[host] else running
    burst = 8_000_000
    sending = counting // PERIOD * burst + min(counting % PERIOD, burst)
    return {
        "tx_bytes": 2 * counting + 21 * sending,
        "tx_paused_ns": sending // 100,
        "clock_cycles": 2 * running,
    }[counter]


def marks(folder: Path) -> list[Row]:
    lines = [line for file in folder.glob("_marks-*") for line in file.read_text().splitlines()]
    return sorted(map(json.loads, lines), key=lambda mark: mark["time_ns"])
