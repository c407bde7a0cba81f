// Package series turns the samples of one counter into intervals, rates,
// statistics and bursts. It is the only home of the rules in docs/numbers.md.
//
// Feed a [Builder] with each [Run] of samples, from a capture or from a
// recorder's batch, and pass its intervals to [Rates], a [Distribution] or a
// [BurstFinder]. A [Counter] gives just the increase from reading to reading.
//
// A series' intervals cover the time from its first sample to its last without
// holes. They do not depend on how the samples are cut into runs, except that
// neighbours in which nothing moved may be joined.
package series
