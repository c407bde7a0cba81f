// Package recent keeps the last samples of some recordings in memory, as a source of
// package samples. Its memory follows the series that move, and the time that is kept.
package recent
