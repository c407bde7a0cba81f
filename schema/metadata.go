package schema

// FormatVersion is the version of the capture format that this release writes,
// and the latest that it reads.
const FormatVersion = 1

// FooterKey is the key of a Parquet footer under which [Metadata] is stored as JSON.
const FooterKey = "rdmarec"

// Metadata is all that a reader needs to understand one file.
type Metadata struct {
	FormatVersion int       `json:"format_version"`
	Recording     Recording `json:"recording"`
	// FileNumber counts a recording's files from 1.
	FileNumber int `json:"file_number"`
	// Last is set in the final file of a recording that ended in good order.
	Last   bool     `json:"last"`
	Ports  []Port   `json:"ports"`
	Series []Series `json:"series"`
	// Streams and Events cover this file alone.
	Streams []Stream `json:"streams"`
	Events  []Event  `json:"events"`
}

// A Recording is one run of the recorder on one host.
type Recording struct {
	// ID is unique across hosts.
	ID      string `json:"id"`
	Host    string `json:"host"`
	StartNs int64  `json:"start_ns"`
	// Command is the wrapped command, if there is one: its name, and with ArgsAsked its arguments.
	// Older recorders stored them unasked, so show [Recording.ShownCommand].
	Command   []string          `json:"command,omitempty"`
	ArgsAsked bool              `json:"args_asked,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Kernel    string            `json:"kernel,omitempty"`
	// Version is the recorder's.
	Version string `json:"version,omitempty"`
	// Clock is the kernel's view of the wall clock at the start, if it told.
	Clock *Clock `json:"clock,omitempty"`
}

// ShownCommand returns the command without arguments that nobody asked to store, as they may hold secrets.
func (r *Recording) ShownCommand() []string {
	if r.ArgsAsked || len(r.Command) < 2 {
		return r.Command
	}
	return r.Command[:1]
}

// A Clock is what adjtimex(2) says of a host's wall clock. The kernel only
// repeats what a time service has told it, and not every service does so.
type Clock struct {
	// Synchronized reports whether a time service keeps the clock. If none
	// does, the other fields mean little.
	Synchronized bool `json:"synchronized"`
	// EstimatedErrorNs and MaxErrorNs say how far the clock may be from true time.
	EstimatedErrorNs int64 `json:"estimated_error_ns"`
	MaxErrorNs       int64 `json:"max_error_ns"`
	// OffsetNs is the correction that the kernel has yet to add to the clock.
	OffsetNs int64 `json:"offset_ns"`
}

// A Port holds the facts of one device. What is unknown is zero.
type Port struct {
	Device    string `json:"device"`
	Driver    string `json:"driver,omitempty"`
	Firmware  string `json:"firmware,omitempty"`
	GUID      string `json:"guid,omitempty"`
	State     string `json:"state,omitempty"`
	LinkLayer string `json:"link_layer,omitempty"`
	// BitsPerSecond is the link speed that the driver claims: a hint, never a cap.
	BitsPerSecond int64 `json:"bits_per_second,omitempty"`
	// Width is the number of lanes.
	Width      int    `json:"width,omitempty"`
	MTU        int    `json:"mtu,omitempty"`
	Interface  string `json:"interface,omitempty"`
	PCIAddress string `json:"pci_address,omitempty"`
	PCILink    string `json:"pci_link,omitempty"`
	// QPSet is set if the device is a per-QP counter set.
	QPSet *QPSet `json:"qp_set,omitempty"`
}

// A QPSet says whose queue pairs a per-QP counter set counts.
type QPSet struct {
	// Port is the device that the set belongs to.
	Port    string `json:"port"`
	PID     int    `json:"pid,omitempty"`
	Command string `json:"command,omitempty"`
	QPType  string `json:"qp_type,omitempty"`
}

// A Stream is what one source reads from one device at one pace.
type Stream struct {
	// ID is unique in the recording, and outlasts a reopening of the device.
	ID          int    `json:"id"`
	Device      string `json:"device"`
	Source      string `json:"source"`
	IntervalNs  int64  `json:"interval_ns"`
	UsualReadNs int64  `json:"usual_read_ns"`
	Counts
}

// Counts says what became of a stream's deadlines. A first or last read off the
// grid has a deadline of its own. Deadlines = Reads + Missed + Dropped + Failed.
type Counts struct {
	Deadlines int64 `json:"deadlines"`
	// Reads were stored.
	Reads int64 `json:"reads"`
	// Missed deadlines had passed before the sampler could read.
	Missed int64 `json:"missed"`
	// Dropped reads found the ring full.
	Dropped int64 `json:"dropped"`
	// Failed reads got an error, or were held back after one.
	Failed int64 `json:"failed"`
}

// Add returns the sum of both counts.
func (c Counts) Add(d Counts) Counts {
	return Counts{c.Deadlines + d.Deadlines, c.Reads + d.Reads, c.Missed + d.Missed, c.Dropped + d.Dropped, c.Failed + d.Failed}
}

// Sub returns what c has counted since the earlier counts d.
func (c Counts) Sub(d Counts) Counts {
	return Counts{c.Deadlines - d.Deadlines, c.Reads - d.Reads, c.Missed - d.Missed, c.Dropped - d.Dropped, c.Failed - d.Failed}
}

// An Event is something that happened during a recording.
type Event struct {
	TimeNs int64     `json:"time_ns"`
	Kind   EventKind `json:"kind"`
	Device string    `json:"device,omitempty"`
	// Detail is for people.
	Detail string `json:"detail,omitempty"`
	// StepNs is how far the wall clock moved in a [ClockStepped] event.
	StepNs int64 `json:"step_ns,omitempty"`
	// Status is the exit status in a [CommandExited] or [ProcessFailed] event: 128 + N after signal N.
	Status int `json:"status,omitempty"`
}

// EventKind names what happened. Later releases may add kinds.
type EventKind string

// The kinds of event.
const (
	DeviceAdded     EventKind = "device-added"
	DeviceRemoved   EventKind = "device-removed"
	DeviceRenamed   EventKind = "device-renamed"
	PortChanged     EventKind = "port-changed"
	CountersChanged EventKind = "counters-changed"
	ReadsFailing    EventKind = "reads-failing"
	ReadsResumed    EventKind = "reads-resumed"
	ClockStepped    EventKind = "clock-stepped"
	// PaceChanged says that a stream is read more or less often from now on.
	PaceChanged EventKind = "pace-changed"
	// DriverTimeWrong says that a driver gave its values a time that cannot be true.
	DriverTimeWrong EventKind = "driver-time-wrong"
	// CommandExited says that a wrapped command has ended.
	CommandExited EventKind = "command-exited"
	// ProcessFailed says that a descendant of a wrapped command has ended with a status other than 0.
	ProcessFailed EventKind = "process-failed"
)

// A Mark starts a phase for every host of a capture.
type Mark struct {
	TimeNs int64  `json:"time_ns"`
	Name   string `json:"name"`
}
