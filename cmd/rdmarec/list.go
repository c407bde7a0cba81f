package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/recorder"
	"github.com/rdmarec/rdmarec/schema"
)

func newListCommand() *cobra.Command {
	config := recorder.Config{Warn: warn}
	var format table.Format
	var counters bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show this machine's ports, their sources and their counters",
		Long: `Show each port with its driver, state and speed, and the sources through which its
counters can be read. "read" is the time that one read takes, and "max rate" the
highest useful sampling rate. "default" is how many counters record would read at
which rate, and "busy" the share of the time that this would take.

list changes nothing on the NIC.`,
		Example: `  rdmarec list
  rdmarec list --device mlx5_0 --counters
  rdmarec list --counters --counter '*pause*'
  rdmarec list --source netdev,sim`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usage.Errorf("unexpected %q: choose ports with --device", args[0])
			}
			ports, err := recorder.List(config)
			if err != nil {
				return err
			}
			switch out := cmd.OutOrStdout(); {
			case counters:
				return printCounters(out, format, ports)
			case format == table.Table:
				return printPortTable(out, ports)
			default:
				return printPortRecords(out, format, ports)
			}
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&counters, "counters", false, "show each counter with its kind, unit, source and value")
	addDeviceFlags(cmd, &config)
	format.AddFlag(cmd)
	return cmd
}

func printPortTable(out io.Writer, ports []recorder.PortListing) error {
	t := table.NewText("device", "driver", "state", ">speed", "interface", "source", ">counters", ">read", ">max rate", ">busy", "default", "notes")
	for _, port := range ports {
		facts := []string{port.Device, cmp.Or(port.Driver, "?"), port.State, "", port.Interface}
		if port.BitsPerSecond > 0 {
			facts[3] = strconv.FormatFloat(float64(port.BitsPerSecond)/1e9, 'f', -1, 64) + " Gb/s"
		}
		add := func(cells ...string) {
			t.Add(slices.Concat(facts, cells)...)
			clear(facts)
		}
		if len(port.Counters) == 0 {
			add("", "0", "", "", "", "", "no counters")
		}
		for _, s := range port.Sources {
			add(sourceCells(s, defaultOf(port, s.Name))...)
		}
		for _, c := range port.Counters {
			if c.Optional {
				add("", "", "", "", "", "", c.Counter+": "+optionalNote(c))
			}
		}
	}
	return t.Print(out)
}

// A sourceDefault sums up what record would read of a port through one source.
type sourceDefault struct {
	// counters gives the number of counters for each interval.
	counters map[time.Duration]int
	busy     float64
}

func defaultOf(port recorder.PortListing, source string) sourceDefault {
	d := sourceDefault{counters: map[time.Duration]int{}}
	for _, stream := range port.Streams {
		if stream.Source == source {
			d.counters[stream.Interval] += stream.Counters
			d.busy += stream.Busy()
		}
	}
	return d
}

func (d sourceDefault) cells() []string {
	if len(d.counters) == 0 {
		return []string{"", ""}
	}
	var rates []string
	for _, interval := range slices.Sorted(maps.Keys(d.counters)) {
		rates = append(rates, fmt.Sprintf("%d at %g Hz", d.counters[interval], 1/interval.Seconds()))
	}
	return []string{fmt.Sprintf("%.2f%%", 100*d.busy), strings.Join(rates, ", ")}
}

// highestRate and valuesPerSecond are 0 if nothing would be read.
func (d sourceDefault) highestRate() (rate float64) {
	for interval := range d.counters {
		rate = max(rate, 1/interval.Seconds())
	}
	return rate
}

func (d sourceDefault) valuesPerSecond() (values float64) {
	for interval, counters := range d.counters {
		values += float64(counters) / interval.Seconds()
	}
	return values
}

func sourceCells(s recorder.SourceListing, d sourceDefault) []string {
	switch {
	case s.Err != nil:
		return []string{s.Name, "-", "", "", "", "", s.Err.Error()}
	case s.Counters == 0:
		return []string{s.Name, "0", "", "", "", "", "none is selected: see --counters"}
	}
	cells := []string{s.Name, strconv.Itoa(s.Counters), text.Duration(s.ReadTime), text.SI(1/max(s.MinInterval, 1).Seconds(), "Hz")}
	return slices.Concat(cells, d.cells(), []string{simulatedNote(s.Name)})
}

// A portSource is a row of list. A port that has no source gets one without a name.
type portSource struct {
	recorder.SourceListing
	port     *recorder.PortListing
	defaults sourceDefault
}

func (s portSource) maxRate() float64 {
	if s.Err != nil || s.MinInterval <= 0 {
		return 0
	}
	return 1 / s.MinInterval.Seconds()
}

func (s portSource) optionalCounters() map[string]string {
	optional := map[string]string{}
	for _, c := range s.port.Counters {
		if c.Optional && c.Source == s.Name {
			optional[c.Counter] = onOrOff(c)
		}
	}
	return optional
}

func printPortRecords(out io.Writer, format table.Format, ports []recorder.PortListing) error {
	var rows []portSource
	for _, p := range ports {
		for _, s := range p.Sources {
			rows = append(rows, portSource{s, &p, defaultOf(p, s.Name)})
		}
		if len(p.Sources) == 0 {
			rows = append(rows, portSource{port: &p})
		}
	}
	return slices.Concat(
		table.Columns[portSource]{table.Name("device", func(s portSource) string { return s.port.Device })},
		show.PortColumns("state", func(s portSource) schema.Port { return s.port.Port }),
		table.Columns[portSource]{
			table.Fact("source", func(s portSource) string { return s.Name }),
			table.Field("counters", func(s portSource) int { return s.Counters }),
			table.Fact("read_seconds", func(s portSource) time.Duration { return s.ReadTime }),
			table.Fact("max_rate", portSource.maxRate),
			table.Fact("error", func(s portSource) string { return messageOf(s.Err) }),
			table.Field("optional", portSource.optionalCounters),
			table.Fact("default_rate", func(s portSource) float64 { return s.defaults.highestRate() }),
			table.Fact("default_values_per_second", func(s portSource) float64 { return s.defaults.valuesPerSecond() }),
			table.Fact("default_busy", func(s portSource) float64 { return s.defaults.busy }),
		},
	).Write(out, format, rows)
}

func simulatedNote(source string) string {
	if source == schema.SourceSim {
		return "simulated"
	}
	return ""
}
