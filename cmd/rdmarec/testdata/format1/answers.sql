-- Makes answers.json with DuckDB, in a recovered copy of the capture:
--   duckdb -json < answers.sql
-- The capture is simulated, and was written in format 1. It must never be written anew.
WITH steps AS (
  SELECT *, time_ns - lag(time_ns) OVER series AS ns, value < lag(value) OVER series AND delta = 0 AS reset
  FROM '*.parquet' WHERE counter != 'tx_queue_bytes'
  WINDOW series AS (PARTITION BY host, device, counter ORDER BY time_ns))
SELECT host, counter, count(*) AS samples, sum(delta)::BIGINT AS delta, sum(ns) FILTER (NOT reset) / 1e9 AS seconds,
  min(delta * 1e9 / ns) FILTER (NOT reset) AS min, max(delta * 1e9 / ns) FILTER (NOT reset) AS max
FROM steps GROUP BY ALL
UNION ALL BY NAME
SELECT host, counter, count(*) AS samples, (max(time_ns) - min(time_ns)) / 1e9 AS seconds, min(value) AS min, max(value) AS max
FROM '*.parquet' WHERE counter = 'tx_queue_bytes' GROUP BY ALL
ORDER BY host, counter;
