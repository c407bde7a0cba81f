//go:build linux

package netdev

import (
	"encoding/binary"
	"net"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/nlsock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/recorder/internal/sysfile"
	"github.com/rdmarec/rdmarec/schema"
)

// fields mirrors struct rtnl_link_stats64. Older kernels lack the last ones.
var fields = []string{
	"rx_packets", "tx_packets", "rx_bytes", "tx_bytes", "rx_errors", "tx_errors", "rx_dropped", "tx_dropped",
	"multicast", "collisions",
	"rx_length_errors", "rx_over_errors", "rx_crc_errors", "rx_frame_errors", "rx_fifo_errors", "rx_missed_errors",
	"tx_aborted_errors", "tx_carrier_errors", "tx_fifo_errors", "tx_heartbeat_errors", "tx_window_errors",
	"rx_compressed", "tx_compressed", "rx_nohandler", "rx_otherhost_dropped",
}

// statsHeader is the size of struct if_stats_msg.
const statsHeader = 12

// Source is the source "netdev", and a finder.
type Source struct{ options *source.Options }

// New returns the source.
func New(options *source.Options) *Source { return &Source{options} }

// Find lists the interfaces. Those that are down are recorded only by name.
func (s *Source) Find() ([]source.Port, error) {
	interfaces, err := net.Interfaces()
	var ports []source.Port
	for _, i := range interfaces {
		state := "DOWN"
		if i.Flags&net.FlagRunning != 0 {
			state = "ACTIVE"
		}
		ports = append(ports, source.Port{
			Port:     schema.Port{Device: i.Name, Interface: i.Name, State: state, MTU: i.MTU},
			Identity: strconv.Itoa(i.Index), Class: source.Interface, Name: i.Name,
			Index: uint32(i.Index), HasIndex: true, OnRequest: i.Flags&net.FlagUp == 0,
		})
	}
	return ports, err
}

// Describe adds what sysfs tells of an interface, unless it shows those of
// another network namespace.
func (s *Source) Describe(port *source.Port) {
	dir := s.options.SysfsRoot + "/class/net/" + port.Name
	if port.Class != source.Interface || sysfile.Number(dir, "ifindex") != int(port.Index) {
		return
	}
	sysfile.DescribePCI(&port.Port, dir)
	port.Driver = sysfile.BusDriver(dir)
	port.BitsPerSecond = int64(max(0, sysfile.Number(dir, "speed"))) * 1e6
}

// Offer implements [source.Source].
func (s *Source) Offer(port source.Port) (source.Offer, error) {
	if port.Class != source.Interface {
		return source.Offer{}, source.ErrForeign
	}
	counters := make([]source.Counter, len(fields))
	for i, name := range fields {
		counters[i] = source.Counter{Series: s.options.Catalog.Describe("", catalog.NetdevPrefix+name), Key: i}
	}
	open := func(chosen []source.Counter) (source.Reader, error) {
		request := make([]byte, statsHeader)
		binary.NativeEndian.PutUint32(request[4:], port.Index)
		binary.NativeEndian.PutUint32(request[8:], 1<<(unix.IFLA_STATS_LINK_64-1))
		query, err := nlsock.Open(unix.NETLINK_ROUTE, unix.RTM_GETSTATS, request)
		r := &reader{Query: query}
		for _, c := range chosen {
			r.offsets = append(r.offsets, 8*c.Key)
		}
		return r, err
	}
	return source.Offer{Counters: counters, Open: open}, nil
}

type reader struct {
	nlsock.Query
	offsets []int
}

func (r *reader) Read(sample *source.Sample) error {
	payload, err := r.Ask()
	if err != nil {
		return err
	}
	stats := nlsock.Attributes(payload[min(statsHeader, len(payload)):]).Get(unix.IFLA_STATS_LINK_64)
	if stats == nil {
		return nlsock.ErrMalformed
	}
	for i, offset := range r.offsets {
		if offset+8 <= len(stats) {
			sample.Values[i] = binary.NativeEndian.Uint64(stats[offset:])
		} else {
			sample.SetAbsent(i)
		}
	}
	return nil
}
