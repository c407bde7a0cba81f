package report

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
)

var inChromium = map[string]func(tab){
	"the page fetches nothing":      testPolicy,
	"a spike in a day is seen":      testSpike,
	"a sweep is drawn against size": testSweep,
	// Firefox counts clicks by the clock, so on a busy machine two would not make a double click.
	"a double click only resets":        testDoubleClick,
	"rows name what differs":            testLongNames,
	"a phone's page stays still":        testPhone,
	"missed reads are marked":           testMissedReads,
	"the odd distribution is named":     testOddDistribution,
	"counters with no line are named":   testNoLine,
	"paper is light and has its colour": testPrinting,
	"a low screen shows the chart":      testLowScreen,
	"a tapped reading stays":            testTappedReadingStays,
	"Copy confirms":                     testCopyConfirms,
	"a host's rate stands beside busbw": testHostRate,
}

func testPolicy(b tab) {
	b.openStairs()
	b.wantQuiet()
	if eval[bool](b, `fetch("/more").then(() => true, () => false)`) || slices.Contains(b.noise(), "served /more") {
		b.t.Error("the page's policy lets it fetch")
	}
	b.visit("about:blank")
	b.noise() // the refusal
}

func testSpike(b tab) {
	b.openReport(writeDay(b.t), query.Selection{})

	// Three quarters of the way up the chart, only the spike leaves ink, 15/24 of the way across.
	var hours []int
	row := b.ink(".port canvas", 35, 0, 1)
	for x, color := range row {
		if color[3] > 80 {
			hours = append(hours, (x*24+len(row)/2)/len(row))
		}
	}
	if !slices.Equal(slices.Compact(hours), []int{15}) {
		b.t.Errorf("there is ink at the hours %v", hours)
	}

	b.clickOn("#bursts button")
	b.hover(".port canvas", 0.25)
	b.wantTexts(".legend output", "10 Gb/s")
	for range 4 {
		eval[any](b, `document.getElementById("zoom-in").click()`)
	}
	for across, want := range map[float64]string{0.49: "10 Gb/s", 0.5: "190 Gb/s", 0.51: "10 Gb/s"} {
		b.hover(".port canvas", across)
		b.wantTexts(".legend output", want)
	}
}

func testLongNames(b tab) {
	for _, test := range []struct{ hosts, want []string }{
		{[]string{"gpu-a100-rack01-node.cluster.example.org", "gpu-a100-rack02-node.cluster.example.org"}, []string{"rack01", "rack02"}},
		{[]string{"gpu-a100-rack01-n1.example.org", "gpu-a100-rack01-n2.example.org", "gpu-a100-rack02-n1.example.org"}, []string{"rack01-n1", "rack01-n2", "rack02-n1"}},
		{[]string{"gpu-a100-rack01.example.org", "gpu-a100-rack02.example.org", "login"}, []string{"rack01", "rack02", "login"}},
		{[]string{"gpua100rack11nodecluster", "gpua100rack12nodecluster"}, []string{"…11…", "…12…"}},
	} {
		b.openReport(fleettest.Fleet{Hosts: len(test.hosts), Ports: 1, Recording: func(host int, r *capturetest.Recording) { r.Host = test.hosts[host-1] }}.Write(b.t), query.Selection{})
		written := eval[[]string](b, `(() => {
			const written = [], pen = document.getElementById("heat").getContext("2d");
			pen.fillText = text => written.push(text);
			document.getElementById("reset").click();
			return written;
		})()`)
		if !slices.Equal(written, test.want) {
			b.t.Errorf("the rows of %q read %q", test.hosts, written)
		}
	}
}

func testPhone(b tab) {
	c := b.driver.(*chromium)
	c.do(chromedp.EmulateViewport(390, 800, chromedp.EmulateMobile, chromedp.EmulateTouch))
	random := rand.New(rand.NewPCG(1, 2))
	ring := lateRing(4050 * time.Millisecond)
	ring.Recording = func(host int, r *capturetest.Recording) {
		r.Host = fmt.Sprintf("gpu-a100-rack%02d-node.cluster.example.org", host)
		r.Series[3] = fleettest.Sampled(r.Series[3].Series, "sim0/1", fleettest.Every(ring.Interval, 0, ring.Length), func(time.Duration) float64 { return 1e6 * random.Float64() })
	}
	b.openReport(ring.Write(b.t), query.Selection{})
	if width := eval[int](b, "document.documentElement.scrollWidth"); width > 390 {
		b.t.Errorf("the page is %d pixels wide", width)
	}
	places := func() []string {
		return b.each("canvas:not([hidden] *)", "Math.round(e.getBoundingClientRect().top + scrollY)")
	}
	before := places()
	for _, chart := range []string{"#step-times", "#step-hosts", ".port canvas"} {
		c.do(chromedp.TapXY(b.at(chart, 0.54, 0.5)))
		if after := places(); !slices.Equal(before, after) {
			b.t.Errorf("a touch on %s moved the charts from %v to %v", chart, before, after)
		}
	}
	// The cursor goes at a touch elsewhere.
	const cleared = `document.querySelector("#timeline .cursor").hidden`
	if values := eval[[]string](b, `(seen => (seen.dispatchEvent(new PointerEvent("pointermove", {bubbles: true, pointerType: "touch", clientX: 240})),
		[...document.querySelectorAll(".port output")].map(e => e.textContent)))(document.querySelector(".port canvas"))`); !strings.Contains(values[2], " to ") || !slices.Equal(before, places()) {
		b.t.Errorf("the readouts %q are short, or move the charts", values)
	}
	if c.do(chromedp.TapXY(b.at(".port h3", 0.5, 0.5))); !eval[bool](b, cleared) {
		b.t.Error("the cursor outlasts a touch elsewhere")
	}
}

func testMissedReads(b tab) {
	// There are two bursts. In the first, 90 reads in a row are missed.
	dir := fleettest.Fleet{Hosts: 1, Ports: 1, Interval: time.Millisecond, Length: time.Second,
		NIC: func(_, _ int, n *fleettest.NIC) {
			n.Rx, n.Tx = fleettest.Steady(0), func(at time.Duration) float64 {
				if ms := at.Milliseconds(); ms >= 200 && ms < 300 || ms >= 600 && ms < 650 {
					return 150 * fleettest.Gbps
				}
				return 0
			}
		},
		Recording: func(_ int, r *capturetest.Recording) {
			r.Series[0].Samples = slices.Delete(r.Series[0].Samples, 205, 295)
		},
	}.Write(b.t)
	b.openReport(dir, query.Selection{})
	if marked := b.each("#bursts tbody tr", `e.textContent.includes("reads were missed")`); !slices.Equal(marked, []string{"true", "false"}) {
		b.t.Errorf("the bursts are marked as uncertain: %v", marked)
	}
	for across, uncertain := range map[float64]bool{0.25: true, 0.62: false} {
		b.hover(".port canvas", across)
		striped := slices.ContainsFunc(b.ink(".port canvas", 90, across, across+0.02), func(color [4]int) bool { return color[3] > 200 })
		if value := b.each(".legend output", "e.textContent")[1]; strings.Contains(value, "uncertain") != uncertain || striped != uncertain {
			b.t.Errorf("at %v s the cursor reads %q, and there are stripes: %v", across, value, striped)
		}
	}
}

func testOddDistribution(b tab) {
	// The odd host is not the one whose ports are shown.
	slow := func(n *fleettest.NIC) { n.Tx = fleettest.Steady(40 * fleettest.Gbps) }
	b.openReport(fleettest.Fleet{Hosts: 20, Ports: 1, NIC: fleettest.On(13, 0, slow)}.Write(b.t), query.Selection{Counters: []string{"tx_bytes"}})
	b.wantTexts("#curves .key > span", "node13 sim0/1 differs most", "node01 sim0/1", "18 more")
	if colors := b.each("#curves i", "e.style.background"); len(slices.Compact(slices.Sorted(slices.Values(colors)))) != 3 {
		b.t.Errorf("the colours are %q", colors)
	}
}

func testNoLine(b tab) {
	dir := fleettest.Fleet{Hosts: 20, Ports: 1, Recording: func(host int, r *capturetest.Recording) {
		for i := range r.Series[4].Samples {
			r.Series[4].Samples[i].Value = uint64(host / 20 * 65535)
		}
	}}.Write(b.t)
	b.openReport(dir, query.Selection{})
	b.clickOn(".findings button")
	b.wantTexts(".port h3, .port .remark", "node20 sim0/1", "Stuck at the highest value, and so counting nothing more: symbol_error.")

	b.openReport(dir, query.Selection{Hosts: []string{"node01"}, Counters: []string{"fec_corrected"}})
	b.wantTexts(".port .remark", "Stayed at 0: fec_corrected.")
}

func testPrinting(b tab) {
	c := b.driver.(*chromium)
	emulate := func(media string) {
		dark := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}
		_, err := chromedp.Call(c.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: media, Features: dark})
		check(b.t, err)
	}
	emulate("screen")
	b.openStairs()
	const key = `document.querySelector(".legend i").style.background`
	b.waitFor(key + ` === "rgb(98, 163, 255)"`)
	emulate("print")
	b.waitFor(key + ` === "rgb(31, 111, 224)"`)
	// Without this, a browser leaves backgrounds off the paper.
	if kept := b.each("i", "getComputedStyle(e).printColorAdjust"); !slices.Equal(slices.Compact(kept), []string{"exact"}) {
		b.t.Errorf("the colour keys are printed as %q", kept)
	}
}
