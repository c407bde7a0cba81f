package recorder

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/recorder/internal/sysfs"
	"github.com/rdmarec/rdmarec/schema"
)

// byteless stands in for netlink, which on mlx5 has errors but no bytes.
type byteless struct {
	ports   []source.Port
	refusal error
}

func (b byteless) Find() ([]source.Port, error) { return b.ports, b.refusal }
func (byteless) Describe(*source.Port)          {}
func (byteless) Close() error                   { return nil }

func (byteless) Read(sample *source.Sample) error {
	sample.Values[0] = 7
	return nil
}

func (b byteless) Offer(port source.Port) (source.Offer, error) {
	if !port.HasIndex {
		return source.Offer{}, errors.New("not listed")
	}
	return source.Offer{
		Counters: []source.Counter{{Series: schema.Series{Counter: "out_of_buffer", Kind: schema.Counter}}},
		Open:     func([]source.Counter) (source.Reader, error) { return b, nil },
	}, nil
}

func TestAutoTakesFromSysfsWhatNetlinkLacks(t *testing.T) {
	root := t.TempDir()
	for file, content := range map[string]string{"counters/port_xmit_data": "1000", "hw_counters/out_of_buffer": "6"} {
		path := filepath.Join(root, "class/infiniband/mlx5_bond_0/ports/1", file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	listed := source.Port{Port: schema.Port{Device: "mlx5_bond_0/1"}, Identity: "0/1", Name: "mlx5_bond_0", Number: 1, HasIndex: true}
	for name, c := range map[string]struct {
		netlink byteless
		errors  firstRow
	}{
		"netlink answers":       {byteless{ports: []source.Port{listed}}, firstRow{"netlink", 7}},
		"netlink lists nothing": {byteless{}, firstRow{"sysfs", 6}},
		"netlink refuses":       {byteless{refusal: os.ErrPermission}, firstRow{"sysfs", 6}},
	} {
		r, err := open(Config{SysfsRoot: root, Duration: defaultInterval}, []registration{
			{name: "netlink", rdma: true, files: true, make: plain(func(*source.Options) byteless { return c.netlink })},
			{name: "sysfs", rdma: true, files: true, make: plain(sysfs.New)},
		})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got := firstRows{}
		if err := errors.Join(r.Run(t.Context(), got), r.Close()); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		want := firstRows{"tx_bytes": {"sysfs", 4000}, "port_xmit_data": {"sysfs", 1000}, "out_of_buffer": c.errors}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

type firstRow struct {
	Source string
	Value  int64
}

// firstRows is a writer that keeps a row of each counter.
type firstRows map[string]firstRow

func (f firstRows) Write(batch *schema.Batch) error {
	values := batch.Columns().Value
	for _, run := range batch.Runs() {
		f[run.Series.Counter], values = firstRow{run.Series.Source, values[0]}, values[run.Rows:]
	}
	return nil
}

func (firstRows) Commit(context.Context, schema.Progress) error { return nil }
