"""Summarise each series of an rdmarec capture with Spark.

    spark-submit spark_summary.py CAPTURE [--output DIR]

The columns mean what they do in `rdmarec query`. The delta is the one that the
recorder stored, and no rate is taken over less than half the sampling interval.
It differs from `query` in these cases:

- The rows around a false reading have no rate, so `seconds` is a little less, and
  there is no note. If the recorder did not leave such a reading out, it counts.
- Short pieces in a row are all joined to the next whole interval.
- Reads that stall are not joined, so `min` and `max` may be further out.
- If the sampling rate changed, it uses the shortest interval. It knows no link speeds.
- A counter that refreshes slowly gets only `delta`, and a `mean` over all of the time.
- Two machines with one name add up in one row.
- One interval spans a missing file, without a rate if the counter moved meanwhile.
"""

import argparse
import json

import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

SERIES = ["host", "device", "counter"]
RECORDED_SERIES = ["recording", "device", "counter"]
PERCENTILES = {"p1": 0.01, "p50": 0.5, "p90": 0.9, "p99": 0.99, "p99_9": 0.999}


def read_facts(spark: SparkSession, files: list[str]) -> DataFrame:
    """Read what the footers say of each series, which Spark itself passes over."""
    facts: dict[tuple[str, ...], tuple[object, ...]] = {}
    shortest: dict[tuple[str, ...], int] = {}
    for file in files:
        footer = json.loads(pq.read_metadata(file).metadata[b"rdmarec"])
        intervals = {stream["id"]: stream["interval_ns"] for stream in footer["streams"]}
        guids = {port["device"]: port.get("guid") for port in footer.get("ports") or []}
        for series in footer["series"]:
            sticks = series.get("overflow") == "sticks"
            top = (2 ** series["bits"] - 1) * series.get("scale", 1) if sticks else None
            refresh_ns = 0 if series.get("driver_time") else series.get("refresh_ns", 0)
            names = (footer["recording"]["id"], series["device"], series["counter"])
            simulated = series["source"] == "sim"
            guid = guids.get(series["device"])
            facts[names] = (series["kind"], series.get("unit"), top, refresh_ns, simulated, guid)
            interval_ns = intervals.get(series["stream"], 0)
            shortest[names] = min(interval_ns, shortest.get(names, interval_ns))
    columns = (
        "recording string, device string, counter string, interval_ns long,"
        " kind string, unit string, top long, refresh_ns long, simulated boolean, guid string"
    )
    return spark.createDataFrame([(*k, shortest[k], *v) for k, v in facts.items()], columns)


def add_intervals(samples: DataFrame) -> DataFrame:
    """Give each row a level, and the span of time for which it held.

    A counter's level is its rate since the row before. It has none at a first row,
    a repeated time, a reset or a false reading, or while it is stuck at its top. A
    gauge's level is its value, which stands for the time that is nearest to it.
    """
    in_order = Window.partitionBy(RECORDED_SERIES).orderBy("time_ns", "tick_ns")
    value, delta, time_ns = F.col("value"), F.col("delta"), F.col("time_ns")
    before_ns = F.coalesce(F.lag(time_ns).over(in_order), time_ns)
    after_ns = F.coalesce(F.lead(time_ns).over(in_order), time_ns)
    rise = F.try_subtract(value, F.lag(value).over(in_order))
    # Where a reading was false, or the series restarted, the recorder stored another delta.
    jumped = F.coalesce((rise >= 0) & (rise != delta), F.lit(False))
    fell_back = (rise < 0) & F.lag(jumped).over(in_order)
    not_reset = ((delta > 0) | (rise == 0)) & ~jumped & ~F.coalesce(fell_back, F.lit(False))
    not_stuck = ~value.eqNullSafe(F.col("top"))

    is_gauge = F.col("kind") == "gauge"
    span = F.when(is_gauge, (after_ns - before_ns) / 2)
    span = span.when(not_reset & not_stuck, time_ns - before_ns)
    level = F.when(is_gauge, value).otherwise(delta * 1e9 / span)
    ahead = F.when(is_gauge, (after_ns - time_ns) / 2).otherwise(0)
    return samples.withColumns(
        {"span_ns": F.when(span > 0, span), "level": F.when(span > 0, level), "ahead_ns": ahead}
    )


def join_short(intervals: DataFrame) -> DataFrame:
    """Take no rate over less than half the sampling interval.

    Such a piece shares one level with the next interval, or at the end with the one before.
    """
    in_order = Window.partitionBy(RECORDED_SERIES).orderBy("time_ns", "tick_ns")
    earlier = in_order.rowsBetween(Window.unboundedPreceding, -1)
    span_ns, is_counter = F.col("span_ns"), F.col("kind") != "gauge"
    closes = F.coalesce(2 * span_ns >= F.col("interval_ns"), F.lit(True))
    number = F.count(F.when(closes, 1)).over(earlier)
    last = F.count(F.when(closes, 1)).over(Window.partitionBy(RECORDED_SERIES)) - 1
    joined = Window.partitionBy(*RECORDED_SERIES, "piece")
    increase = F.sum(F.when(span_ns > 0, F.col("delta"))).over(joined)
    level = increase * 1e9 / F.sum(span_ns).over(joined)
    return intervals.withColumn("piece", F.least(number, last)).withColumn(
        "level", F.when(is_counter & (span_ns > 0), level).otherwise(F.col("level"))
    )


def find_turns(samples: DataFrame) -> DataFrame:
    """Give each recording of a series the time at which the earlier ones of its port end."""
    in_order = Window.partitionBy(*SERIES, "guid").orderBy("first_ns", "recording")
    earlier = in_order.rowsBetween(Window.unboundedPreceding, -1)
    from_ns = F.coalesce(F.max("last_ns").over(earlier), F.lit(0))
    return (
        samples.groupBy(*SERIES, "guid", "recording")
        .agg(F.min("time_ns").alias("first_ns"), F.max("time_ns").alias("last_ns"))
        .withColumn("from_ns", from_ns)
        .select(*RECORDED_SERIES, "from_ns", (from_ns > F.col("first_ns")).alias("overlap"))
    )


def count_once(intervals: DataFrame) -> DataFrame:
    """Leave out the time that an earlier recording has, and share the interval at its end."""
    span_ns, delta = F.col("span_ns"), F.col("delta")
    since_ns = F.col("time_ns") - F.col("from_ns")
    left_ns = F.when(
        span_ns > 0, F.least(span_ns, F.greatest(since_ns + F.col("ahead_ns"), F.lit(0)))
    )
    seen = F.coalesce(F.round(delta * (1 - left_ns / span_ns)).cast("long"), F.lit(0))
    return intervals.withColumns(
        {
            "counts": since_ns > 0,
            "delta": F.when(since_ns > 0, delta - seen).otherwise(0),
            "span_ns": F.when(left_ns > 0, left_ns),
            "level": F.when(left_ns > 0, F.col("level")),
        }
    )


def summarise(intervals: DataFrame) -> DataFrame:
    """Weigh each level by the time for which it was held."""
    level, span_ns = F.col("level"), F.col("span_ns")
    by_level = Window.partitionBy(SERIES).orderBy(level)
    whole = by_level.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    share = F.sum(span_ns).over(by_level) / F.sum(span_ns).over(whole)
    slow_refresh = F.max("refresh_ns") > F.avg(span_ns)

    def unless_slow(statistic: Column) -> Column:
        return F.when(~slow_refresh, statistic)

    def percentile(p: float) -> Column:
        return unless_slow(F.min(F.when(F.col("share") >= p, level)))

    notes = F.array(
        F.when(F.bool_or(F.col("value") == F.col("top")), "saturated"),
        F.when(F.bool_or("overlap"), "overlap"),
        F.when(slow_refresh, "slow-refresh"),
        F.when(F.bool_or("simulated"), "simulated"),
    )
    return (
        intervals.withColumn("share", share)
        .groupBy(SERIES)
        .agg(
            F.first("kind").alias("kind"),
            F.first("unit").alias("unit"),
            F.count_if("counts").alias("samples"),
            (F.sum(span_ns) / 1e9).alias("seconds"),
            F.sum(F.when(F.col("kind") != "gauge", F.col("delta"))).alias("delta"),
            unless_slow(F.min(level)).alias("min"),
            (F.sum(level * span_ns) / F.sum(span_ns)).alias("mean"),
            *(percentile(p).alias(name) for name, p in PERCENTILES.items()),
            unless_slow(F.max(level)).alias("max"),
            F.array_compact(notes).alias("notes"),
        )
        .orderBy(*SERIES)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Summarise each series of an rdmarec capture.")
    parser.add_argument("capture", help="the capture's folder")
    parser.add_argument("--output", metavar="DIR", help="write Parquet to this new folder")
    args = parser.parse_args()

    spark = SparkSession.builder.appName("rdmarec summary").getOrCreate()
    samples = spark.read.parquet(args.capture, pathGlobFilter="*.parquet")
    facts = F.broadcast(read_facts(spark, samples.inputFiles()))
    samples = samples.join(facts, RECORDED_SERIES)
    turns = F.broadcast(find_turns(samples))
    intervals = join_short(add_intervals(samples)).join(turns, RECORDED_SERIES)
    summary = summarise(count_once(intervals))
    if args.output:
        summary.write.parquet(args.output)
    else:
        summary.show(n=1000, truncate=False)


if __name__ == "__main__":
    main()
