"""usage: ring.py STEPS [STOPPED_RANK]

One task of a job that computes, and then gathers over a ring of TCP connections.
The stopped rank stops itself before the last step.
"""

import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

PORT, CHUNK = 7000, bytes(1 << 20)


def connect(rank: int) -> socket.socket:
    while True:
        try:
            return socket.create_connection((f"198.51.100.{rank + 1}", PORT))
        except ConnectionRefusedError:
            time.sleep(0.05)


def main(steps: int, stopped: int = -1) -> None:
    rank, size = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
    with socket.create_server(("", PORT)) as server, ThreadPoolExecutor() as pool:
        after, (before, _) = connect((rank + 1) % size), server.accept()
        for step in range(steps):
            time.sleep(0.2)
            if rank == stopped and step == steps - 1:
                os.kill(os.getpid(), signal.SIGSTOP)
            for _ in range(size - 1):
                sent = pool.submit(after.sendall, CHUNK)
                before.recv(len(CHUNK), socket.MSG_WAITALL)
                sent.result()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
