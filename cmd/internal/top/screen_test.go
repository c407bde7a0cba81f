package top

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/gdamore/tcell/v3"
	"github.com/rivo/uniseg"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

var noon = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)

// fleet has node0 and up. Each port of node N sends N+1 Gb/s, with a peak of 184.
func fleet(hosts, ports int) *live.View {
	fresh := live.Freshness{Last: noon.Add(-time.Second), Expires: noon.Add(4 * time.Second)}
	v := &live.View{Diagnosis: &live.Diagnosis{Freshness: fresh, Loop: &diagnose.Loop{Absence: diagnose.NoLoop}}}
	for n := range hosts {
		h := &live.Host{Name: fmt.Sprint("node", n), Freshness: fresh}
		for i := range ports {
			rate := float64(n+1) * 1e9 / 8
			figures := query.Figures{Mean: rate, Peak: 23e9, Increase: 60 * rate, Seconds: 60}
			tx := &live.Series{
				Series:    query.Series{Counter: "tx_bytes", Unit: schema.Bytes, Group: schema.Traffic, LinkBitsPerSecond: 200e9},
				Freshness: fresh, Window: figures, Minute: figures, History: append(slices.Repeat([]float64{rate}, 58), math.NaN(), 0),
			}
			errors := &live.Series{Series: query.Series{Counter: "symbol_error", Group: schema.Errors}, Freshness: fresh, Minute: query.Figures{Seconds: 60}}
			h.Ports = append(h.Ports, &live.Port{Port: schema.Port{Device: fmt.Sprintf("mlx5_%d/1", i)}, Freshness: fresh, Tx: tx, Series: []*live.Series{errors, tx}})
		}
		v.Hosts = append(v.Hosts, h)
	}
	return v
}

func screenOf(v *live.View) *Screen {
	return &Screen{view: v, now: func() time.Time { return noon }, choices: choices{window: 5 * time.Second}}
}

// after presses some keys on 80 × 24, and returns the table's lines and the footer, with single spaces.
func (s *Screen) after(keys ...any) []string {
	lines, _ := s.lines(80, 24)
	for _, key := range keys {
		if special, ok := key.(tcell.Key); ok {
			s.press(tcell.NewEventKey(special, "", 0))
		} else {
			s.press(tcell.NewEventKey(tcell.KeyRune, key.(string), 0))
		}
		lines, _ = s.lines(80, 24)
	}
	start := slices.IndexFunc(lines, func(l line) bool { return strings.HasPrefix(l.String(), "HOST") })
	return lists.Map(lines[start+1:], func(l line) string { return strings.Join(strings.Fields(l.String()), " ") })
}

func wantStarts(t *testing.T, lines []string, starts ...string) {
	t.Helper()
	for i, start := range starts {
		if !strings.HasPrefix(lines[i], start) {
			t.Fatalf("line %d does not start with %q:\n%s", i, start, strings.Join(lines, "\n"))
		}
	}
}

func TestTheTroubledComeFirst(t *testing.T) {
	v := fleet(64, 8)
	v.Hosts[0].Ended = true
	v.Hosts[20].Ports[3].Series[0].Minute.Increase = 12
	v.Hosts[30].Freshness = live.Freshness{Last: noon.Add(-90 * time.Second)}
	v.Diagnosis.Findings = []diagnose.Finding{{Kind: diagnose.LateHost, Hosts: []string{"node40"}, Job: &diagnose.JobEvidence{}}}
	s := screenOf(v)
	lines := s.after()
	wantStarts(t, lines, "node40 328G 184G 20%", "node30 stale: no sample for 1m30s", "node20 168G", "node1 16.0G 184G 1.0%")
	if !strings.HasSuffix(lines[0], "0 late-host") || !strings.HasSuffix(lines[2], "12 symbol_error") {
		t.Errorf("the notes are wrong:\n%s", strings.Join(lines, "\n"))
	}
	lines = s.after(tcell.KeyEnd)
	wantStarts(t, lines[len(lines)-2:], "node0 ended 1s ago")
}

func TestKeys(t *testing.T) {
	s := screenOf(fleet(12, 2))
	wantStarts(t, s.after("s", "s"), "node11 24.0G", "node10 22.0G")
	wantStarts(t, s.after("/", "E", "1", "x", tcell.KeyBackspace, tcell.KeyEnter), "node11", "node10", "node1 ")
	wantStarts(t, s.after("j", tcell.KeyEnter), "node10 mlx5_0/1 11.0G", "node10 mlx5_1/1", "", "PORT COUNTER", "mlx5_0/1 tx_bytes 11.0 Gb/s 184 Gb/s 82.5 GB")
	wantStarts(t, s.after("j", tcell.KeyEnter), "node10 mlx5_1/1", "", "", "COUNTER", "tx_bytes", "1 counter stood still")
	wantStarts(t, s.after(tcell.KeyEsc, tcell.KeyEsc, "S", tcell.KeyEnter), "node10 mlx5_0/1") // the cursor stays with its host
	wantStarts(t, s.after(tcell.KeyEsc, tcell.KeyEsc, tcell.KeyTab, tcell.KeyHome), "node0 mlx5_0/1", "node0 mlx5_1/1")
	wantStarts(t, s.after("?")[1:], "Keys")
	s.after(tcell.KeyEsc, "p")
	s.now = func() time.Time { return noon.Add(time.Minute) }
	wantStarts(t, s.after(), "node0 mlx5_0/1 1.00G")
	wantStarts(t, s.after("p"), "node0 mlx5_0/1 stale")
}

func TestAnyNameAndSizeFit(t *testing.T) {
	v := fleet(3, 1)
	v.Hosts[0].Name, v.Hosts[1].Name = "\x1b]0;title\a\n\u202e", strings.Repeat("長い", 100)
	v.Hosts[0].Ports[0].Driver, v.Hosts[0].Ports[0].Series[0].Counter = "\x1b[2J", "\x9b\r"
	v.Hosts[0].Ports[0].Series[0].Minute.Increase = 1
	v.Problems = slices.Repeat([]error{fmt.Errorf("%s is damaged", v.Hosts[0].Name)}, 30)
	for width := range 140 {
		s, height := screenOf(v), width%30+8
		for range 2 {
			lines, _ := s.lines(width, height)
			if len(lines) != height {
				t.Fatalf("%d lines on %d × %d", len(lines), width, height)
			}
			for _, l := range lines {
				if strings.ContainsFunc(l.String(), func(r rune) bool { return !unicode.IsGraphic(r) }) {
					t.Fatalf("%q is not just text", l)
				}
				if figures := (line{spans: l.spans[:max(len(l.spans)-1, 0)]}); l.place != (place{}) && width >= 20 && uniseg.StringWidth(figures.String()) > width {
					t.Fatalf("%q is wider than %d", l, width)
				}
			}
			s.open()
		}
	}
}
