"""Holds the recipes, the notebook and the Spark job to rdmarec query and to formulas."""

import contextlib
import json
import math
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import mode
from typing import Any

import capture
import duckdb
import pandas as pd
import pyarrow.parquet as pq
from capture import Key, Row

DOCS = Path(__file__).resolve().parents[2] / "docs"
CAP = Path("cap")
OVERLAPPING = Path("overlapping/cap")
SERIES = ("host", "device", "counter")
EXACT, ROUNDING, PERCENTILE = 0.0, 1e-6, 0.005

# The variable in which each Python recipe leaves its answer.
ANSWERS = {
    "Totals and rates": "totals",
    "Percentiles": "percentiles",
    "A sum for each host": "by_host",
    "Two counters side by side": "side_by_side",
    "Marks": "by_phase",
    "Labels": "by_job",
}

series: dict[Key, list[Row]] = {}
answer: dict[Key, Row] = {}


def setUpModule() -> None:
    os.chdir(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    Path("docs").symlink_to(DOCS)
    capture.record(CAP)
    capture.record_overlapping(OVERLAPPING)
    series.update(capture.samples(CAP))
    answer.update(index(capture.query(CAP), *SERIES))


def index(rows: list[Row], *columns: str) -> dict[Key, Row]:
    return {tuple(row[column] for column in columns): row for row in rows}


def recipes(engine: str) -> dict[str, str]:
    """Return the code under each heading of an engine's section."""
    section = (DOCS / "engines.md").read_text().split(f"\n## {engine}\n")[1].split("\n## ")[0]
    parts = [part.split("\n", 1) for part in f"{engine}\n{section}".split("\n### ")]
    code = {title: re.findall(r"```\w+\n(.*?)```", text, re.DOTALL) for title, text in parts}
    return {title: "".join(blocks) for title, blocks in code.items() if blocks}


def by_formula(counter: str, key: Callable[[Row], Key]) -> dict[Key, int]:
    sums: Counter[Key] = Counter()
    for row, increase in capture.increases(series, counter):
        sums[key(row)] += increase
    return sums


def window(row: Row) -> int:
    return int(row["tick_ns"] - 1) // capture.PERIOD * capture.PERIOD


def steps(rows: list[Row], joins_short: bool) -> list[tuple[int, int]]:
    """Return the increase and the time between neighbouring samples.

    With joins_short, a step of under half the sampling interval goes with the next, or the last.
    """
    interval = mode(b["tick_ns"] - a["tick_ns"] for a, b in pairwise(rows))
    found, delta, ns = [], 0, 0
    for before, row in pairwise(rows):
        span = row["time_ns"] - before["time_ns"]
        if has_rate := span > 0 and row["value"] >= before["value"]:
            delta, ns = delta + row["delta"], ns + span
        if not (joins_short and has_rate and 2 * span < interval):
            found.append((delta, ns))
            delta, ns = 0, 0
    found[-1] = (found[-1][0] + delta, found[-1][1] + ns)
    return found


def weighted_tails(steps: list[tuple[int, int]]) -> dict[str, float]:
    """Return the extremes of the rates of some steps, weighted by time."""
    spans = sorted((delta * 1e9 / ns, ns) for delta, ns in steps if ns)
    elapsed = list(accumulate(span for _, span in spans))
    shares = {"min": 0, "p1": 0.01, "p90": 0.9, "p99": 0.99, "p99_9": 0.999, "max": 1}
    return {name: spans[bisect_left(elapsed, p * elapsed[-1])][0] for name, p in shares.items()}


class Checks(unittest.TestCase):
    def expect(self, got: dict[Key, Row], column: str, want: dict[Key, Any], within: float) -> None:
        self.assertTrue(want)
        self.assertLessEqual(want.keys(), got.keys())
        for key, value in want.items():
            found = got[key][column]
            close = within and None not in (found, value)
            agrees = math.isclose(found, value, rel_tol=within) if close else found == value
            self.assertTrue(agrees, f"{column} of {key} is {found}, not {value}")

    def expect_query(self, rows: list[Row], kind: str, **tolerances: float) -> None:
        simulated = {key: row for key, row in answer.items() if "simulated" in row["notes"]}
        of_kind = {key: row for key, row in simulated.items() if row["kind"] == kind}
        for column, within in tolerances.items():
            want = {key: row[column] for key, row in of_kind.items()}
            self.expect(index(rows, *SERIES), column, want, within)

    def expect_tails(self, rows: list[Row], *columns: str, joins_short: bool = False) -> None:
        """Hold tails to the samples, since query also joins reads that stall."""
        moved = {key: found for key, found in series.items() if key[2] in ("tx_bytes", "rx_bytes")}
        tails = {key: weighted_tails(steps(samples, joins_short)) for key, samples in moved.items()}
        for column in columns:
            want = {key: tail[column] for key, tail in tails.items()}
            within = PERCENTILE if column[0] == "p" else ROUNDING
            self.expect(index(rows, *SERIES), column, want, within)

    def expect_counted_once(self, rows: list[Row]) -> int:
        """Check the totals of the port that has four recordings, and return what it sent."""
        key = ("f", "sim0/1", "tx_bytes")
        want = index(capture.query(OVERLAPPING), *SERIES)[key]
        self.assertIn("overlap", want["notes"])
        self.expect(index(rows, *SERIES), "delta", {key: want["delta"]}, EXACT)
        self.expect(index(rows, *SERIES), "mean", {key: want["mean"]}, ROUNDING)
        return int(want["delta"])


class Query(Checks):
    def test_capture_has_the_hard_cases(self) -> None:
        self.assertIn("wrapped", answer["b", "sim0/1", "clock_cycles"]["notes"])
        self.assertIn("reset", answer["d", "sim0/1", "tx_bytes"]["notes"])
        self.assertEqual({key[0] for key in answer if key[2].startswith("filler")}, {"d"})
        self.assertGreater(len(list(CAP.glob("c-*.parquet"))), 1)

    def test_deltas_follow_the_formulas(self) -> None:
        for counter in ("tx_bytes", "tx_paused_ns", "clock_cycles"):
            want = by_formula(counter, lambda row: tuple(row[column] for column in SERIES))
            self.expect(answer, "delta", want, EXACT)


class Recipes(Checks):
    def check(self, results: dict[str, list[Row]]) -> None:
        self.assertEqual(results.keys(), ANSWERS.keys())
        self.expect_query(results["Totals and rates"], "counter", delta=EXACT, mean=ROUNDING)
        self.expect_query(results["Percentiles"], "counter", p50=PERCENTILE)
        self.expect_tails(results["Percentiles"], "p99")

        sent = by_formula("tx_bytes", lambda row: (row["host"], window(row)))
        gbps = {key: count * 8 / capture.PERIOD for key, count in sent.items()}
        by_host = index(results["A sum for each host"], "host", "window_ns")
        self.expect(by_host, "gbps", gbps, ROUNDING)

        side_by_side = index(results["Two counters side by side"], "host", "device", "window_ns")
        for counter, column in {"tx_bytes": "bytes", "tx_paused_ns": "paused_ns"}.items():
            want = by_formula(counter, lambda row: (row["host"], row["device"], window(row)))
            self.expect(side_by_side, column, want, EXACT)

        starts = [mark["time_ns"] for mark in capture.marks(CAP)]
        phases = by_formula("tx_bytes", lambda row: (sum(row["time_ns"] >= t for t in starts),))
        want = {("warm-up",): phases[1,], ("run",): phases[2,]}
        self.expect(index(results["Marks"], "phase"), "bytes", want, EXACT)

        job_of = {"a": "train", "b": "train", "c": "serve", "d": "serve", "e": "tcp"}
        jobs = by_formula("tx_bytes", lambda row: (job_of[row["host"]],))
        self.assertGreater(jobs["tcp",], 0)
        self.expect(index(results["Labels"], "job"), "bytes", jobs, EXACT)

    def check_overlapping(self, results: dict[str, list[Row]]) -> None:
        sent = self.expect_counted_once(results["Totals and rates"])
        by_host = sum(row["gbps"] for row in results["A sum for each host"]) * capture.PERIOD / 8
        self.assertAlmostEqual(by_host / sent, 1)
        for title in ("Two counters side by side", "Marks"):
            counts = [row["bytes"] for row in results[title]]
            self.assertEqual(sum(count for count in counts if pd.notna(count)), sent, title)

        by_job = capture.query(OVERLAPPING, "--counter", "tx_bytes", "--by", "label:job")
        want = {(row["label_job"],): row["delta"] for row in by_job}
        self.expect(index(results["Labels"], "job"), "bytes", want, EXACT)

    def check_engine(self, run: Callable[[], dict[str, list[Row]]]) -> None:
        self.check(run())
        with contextlib.chdir(OVERLAPPING.parent):
            results = run()
        self.check_overlapping(results)

    def check_python(self, engine: str, rows_of: Callable[[Any], list[Row]]) -> None:
        def run() -> dict[str, list[Row]]:
            variables: dict[str, Any] = {}
            exec("\n".join(recipes(engine).values()), variables)
            return {title: rows_of(variables[name]) for title, name in ANSWERS.items()}

        self.assertEqual(list(recipes(engine)), ["Load", *ANSWERS])
        self.check_engine(run)

    def test_duckdb(self) -> None:
        def run() -> dict[str, list[Row]]:
            connection = duckdb.connect()
            results = {
                title: connection.execute(sql).to_arrow_table().to_pylist()
                for title, sql in recipes("DuckDB").items()
            }
            del results["Load"]
            return results

        self.check_engine(run)

    def test_pandas(self) -> None:
        self.check_python("pandas", lambda frame: frame.reset_index().to_dict("records"))

    def test_pandas_loads_names_as_categoricals(self) -> None:
        types = pd.read_parquet(CAP).dtypes.astype(str).tolist()
        self.assertEqual(types, ["category"] * 4 + ["int64"] * 5)

    def test_polars(self) -> None:
        self.check_python("Polars", lambda frame: frame.to_dicts())


class Examples(Checks):
    def test_notebook(self) -> None:
        # A notebook runs in its own folder, where it looks for the capture.
        notebook = Path("throughput.ipynb")
        notebook.write_bytes((DOCS / "examples" / notebook).read_bytes())
        shutil.copytree(DOCS.parent / "query/diagnose/testdata/pipeline-quota", "job")
        command = ["jupyter", "nbconvert", "--to", "notebook", "--execute", "--stdout"]
        options = ["--log-level=WARN", "--KernelManager.transport=ipc"]
        cells = json.loads(subprocess.check_output([*command, *options, notebook]))["cells"]
        shown = [out.get("data", {}) for cell in cells for out in cell.get("outputs", [])]
        self.assertEqual(sum("image/png" in data for data in shown), 2)
        printed = [out.get("text", []) for cell in cells for out in cell.get("outputs", [])]
        self.assertIn("late-host: node3 ", "".join(line for text in printed for line in text))
        text = "".join(line for data in shown for line in data.get("text/plain", []))
        self.assertIn(str(answer["d", "sim0/1", "tx_bytes"]["delta"]), text)

    def test_spark(self) -> None:
        # Spark is slow to start, so one job reads both captures.
        both = Path("both").resolve()
        for folder in (CAP, OVERLAPPING):
            shutil.copytree(folder, both / CAP, dirs_exist_ok=True)
        (both / "docs").symlink_to(DOCS)
        settings = both / "spark-conf"
        settings.mkdir()
        (settings / "spark-defaults.conf").write_text(
            "spark.master local[2]\nspark.driver.host 127.0.0.1\nspark.ui.enabled false\n"
            "spark.sql.shuffle.partitions 4\nspark.log.level WARN\n"
        )
        environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_CONF_DIR": str(settings)}
        job = subprocess.run(
            recipes("Spark")["Spark"],
            shell=True,
            cwd=both,
            env=environment,
            capture_output=True,
            text=True,
        )
        self.assertEqual(job.returncode, 0, job.stdout + job.stderr)

        rows = pq.read_table(both / "summary").to_pylist()
        self.expect_counted_once(rows)
        tolerances = {"p50": PERCENTILE, "seconds": ROUNDING, "mean": ROUNDING}
        for kind in ("counter", "gauge"):
            self.expect_query(rows, kind, samples=EXACT, delta=EXACT, **tolerances)
        self.expect_tails(rows, "min", "p1", "p90", "p99", "p99_9", "max", joins_short=True)

        summary = index(rows, *SERIES)
        stuck, slow = summary["c", "nic0/1", "link_downed"], summary["c", "nic0/1", "tx_pkts"]
        self.assertEqual((stuck["mean"], stuck["max"], stuck["notes"]), (None, None, ["saturated"]))
        self.assertEqual((slow["mean"], slow["max"], slow["notes"]), (0, None, ["slow-refresh"]))
