// Package flagname turns the fields of recorder.Config, which the library's
// messages name, into the flags that set them.
package flagname

import "strings"

// Of two fields that start alike, the longer comes first.
var flags = strings.NewReplacer(
	"Config.SourceIntervals", "--rate",
	"Config.Sources", "--source",
	"Config.Devices", "--device",
	"Config.Counters", "--counter",
	"Config.Items", "--items",
	"Config.CatalogFile", "--catalog",
	"Config.SysfsRoot", "--sysfs",
	"Config.Enable", "--enable",
	"Config.PerQP", "--per-qp",
	"Config.Host", "--host",
	"Config.CPUs", "--cpu",
	"Config.Realtime", "--realtime",
	"Config.Spin", "--spin",
	"Config.SimJob", "--sim-job",
	"Config.Sim.Devices", "--sim-devices",
	"Config.Sim.Counters", "--sim-counters",
	"Config.Sim.Faults", "--sim-fault",
)

// In returns the message with a flag in place of each field.
func In(message string) string { return flags.Replace(message) }
