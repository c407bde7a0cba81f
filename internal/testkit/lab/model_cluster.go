package lab

import (
	"context"
	"fmt"
	"math/rand"
	"path/filepath"

	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

const (
	epochNs        = int64(1798000000e9)
	bytesPerSecond = 50e9 // 400 Gb/s
	tx, rx         = 0, 1
)

// A port holds the bytes that it sent and received in each sampling interval.
type port [2][]float64

// A cluster is hosts with a port for each GPU. Times are seconds since its start.
type cluster struct {
	rate      int
	random    *rand.Rand
	hosts     [][]port
	names     []int
	clocks    []float64
	end       float64
	stepEndNs []int64
}

func newCluster(seed int64, rate int) *cluster {
	return &cluster{rate: rate, random: rand.New(rand.NewSource(seed))}
}

// finish completes a case, and writes its capture under a folder.
func (c *cluster) finish(truth *Case, folder string) (*Case, error) {
	truth.Hosts, truth.StepEndNs, truth.Path = len(c.hosts), c.stepEndNs, filepath.Join(folder, truth.Name)
	return truth, c.write(truth.Path)
}

// build shuffles the hosts' names, so that they tell nothing of the ranks.
func (c *cluster) build(hosts, gpus int) {
	skew := []float64{0, 3e-4, 4e-3}[c.random.Intn(3)]
	for range hosts {
		c.hosts, c.clocks = append(c.hosts, make([]port, gpus)), append(c.clocks, skew*c.random.NormFloat64())
	}
	c.names = c.random.Perm(hosts)
}

func (c *cluster) hostName(rank int) string { return fmt.Sprint("node", c.names[rank/len(c.hosts[0])]) }

func (c *cluster) device(rank int) string { return fmt.Sprintf("mlx5_%d/1", rank%len(c.hosts[0])) }

func (c *cluster) endStep(at float64) { c.stepEndNs = append(c.stepEndNs, epochNs+int64(at*1e9)) }

// count spreads bytes over a time in one direction of a rank's port.
func (c *cluster) count(rank, direction int, start, seconds, bytes float64) {
	host := rank / len(c.hosts[0])
	bins := &c.hosts[host][rank%len(c.hosts[0])][direction]
	from := (start + c.clocks[host]) * float64(c.rate)
	to := from + seconds*float64(c.rate)
	for len(*bins) <= int(to) {
		*bins = append(*bins, 0)
	}
	for bin := int(from); bin <= int(to); bin++ {
		(*bins)[bin] += bytes * (min(to, float64(bin+1)) - max(from, float64(bin))) / (to - from)
	}
}

// send counts a message at both its ends, with headers and acknowledgements.
func (c *cluster) send(from, to int, start, seconds, bytes float64) {
	c.count(from, tx, start, seconds, bytes*1.01)
	c.count(to, rx, start, seconds, bytes*1.01)
	c.count(to, tx, start, seconds, 90+bytes/20000)
	c.count(from, rx, start, seconds, 90+bytes/20000)
}

// write stores what each host's recorder would have, as the capture dir.
func (c *cluster) write(dir string) error {
	intervalNs := int64(1e9) / int64(c.rate)
	for h, ports := range c.hosts {
		recording := schema.Recording{ID: fmt.Sprintf("%012x", c.random.Int63n(1<<48)), Host: c.hostName(h * len(ports)), StartNs: epochNs}
		out, err := sink.New(dir, sink.Options{})
		if err != nil {
			return err
		}
		progress := schema.Progress{Recording: recording}
		var series []*schema.Series
		for p := range ports {
			progress.Ports = append(progress.Ports, schema.Port{Device: c.device(p), Driver: "mlx5", State: "ACTIVE", LinkLayer: "InfiniBand", BitsPerSecond: 8 * bytesPerSecond, Width: 4})
			progress.Streams = append(progress.Streams, schema.Stream{ID: p, Device: c.device(p), Source: schema.SourceSim, IntervalNs: intervalNs, UsualReadNs: 5e4})
			for _, counter := range []string{"tx_bytes", "rx_bytes"} {
				series = append(series, &schema.Series{Device: c.device(p), Counter: counter, Source: schema.SourceSim, Stream: p, Kind: schema.Counter, Group: schema.Traffic, Unit: "bytes", Bits: 64})
			}
		}
		totals := make([]float64, len(series))
		for second := range int(c.end) + 1 {
			for i, s := range series {
				var rows schema.Columns
				for k := second * c.rate; k < (second+1)*c.rate; k++ {
					before := int64(totals[i])
					if bins := ports[i/2][i%2]; k > 0 && k <= len(bins) {
						totals[i] += bins[k-1]
					}
					tick := epochNs + int64(k)*intervalNs
					rows.TickNs, rows.TimeNs, rows.ReadNs = append(rows.TickNs, tick), append(rows.TimeNs, tick+6e4), append(rows.ReadNs, 5e4)
					rows.Value, rows.Delta = append(rows.Value, int64(totals[i])), append(rows.Delta, int64(totals[i])-before)
				}
				batch, err := schema.NewBatch(&recording, []schema.Run{{Series: s, Rows: c.rate}}, rows)
				if err == nil {
					err = out.Write(batch)
				}
				if err != nil {
					return err
				}
			}
			for i := range progress.Streams {
				progress.Streams[i].Deadlines += int64(c.rate)
				progress.Streams[i].Reads += int64(c.rate)
			}
			if err := out.Commit(context.Background(), progress); err != nil {
				return err
			}
		}
		if err := out.Close(); err != nil {
			return err
		}
	}
	return nil
}
