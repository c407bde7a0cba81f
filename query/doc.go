// Package query answers questions about captures: what each counter added up
// to, how its rate was spread, how it went over time, and where it burst.
//
// Every answer streams from the files, in memory that does not grow with the
// capture's length, and follows the rules in docs/numbers.md. Rates are in units
// a second, and NaN where they are unknown. Names, labels and marks are returned
// as they were stored: escape them before you show them.
package query
