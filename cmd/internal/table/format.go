// Package table prints rows: as aligned [Text] for people, or as CSV or JSON
// [Records] for programs. One list of [Columns] defines all three.
// Whatever a cell holds, it stays text.
package table

import (
	"errors"

	"github.com/spf13/cobra"
)

// A Format is a value of --format.
type Format string

// The formats.
const (
	Table Format = "table"
	CSV   Format = "csv"
	JSON  Format = "json"
)

// AddFlag gives a command the flag --format, which sets f.
func (f *Format) AddFlag(cmd *cobra.Command) {
	*f = Table
	cmd.Flags().Var(f, "format", "table, csv or json")
	formats := []string{string(Table), string(CSV), string(JSON)}
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// Set implements the flag.
func (f *Format) Set(s string) error {
	switch Format(s) {
	case Table, CSV, JSON:
		*f = Format(s)
		return nil
	}
	return errors.New("use table, csv or json")
}

func (f *Format) String() string { return string(*f) }

// Type names the flag's value in the help.
func (*Format) Type() string { return "FORMAT" }
