"""usage: rdmarec sweep CAPTURE --format json | check_sweep.py TRUTH.json [SLOW_HOST]

Wants each row's bytes within 3% of the kernel's count, and no slowest host but the slow one.
"""

import json
import sys
from pathlib import Path


def main(truth: str, slow_host: str | None = None) -> None:
    rows = json.load(sys.stdin)
    wrong = []
    for row, known in zip(rows, json.loads(Path(truth).read_text()), strict=True):
        error = row["bytes"] / known["counted"] - 1
        headers = known["counted"] / known["payload"] - 1
        print(f"{row['size']:8} {error:+.1%} (headers {headers:.1%}) {row['slowest_host'] or ''}")
        if row["size"] != known["size"] or abs(error) > 0.03:
            wrong.append(f"the bytes of size {known['size']} are {error:+.1%} off")
    named = {row["slowest_host"] for row in rows} - {None}
    if named != {slow_host} - {None}:
        wrong.append(f"the slow host is {slow_host}, but these are named: {named or 'none'}")
    sys.exit("; ".join(wrong) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
