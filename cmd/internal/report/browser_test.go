package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
)

var inEveryBrowser = map[string]func(tab){
	"a drag zooms every chart":       testDrag,
	"the address keeps the view":     testAddress,
	"the keyboard does all":          testKeyboard,
	"a click on a phase zooms":       testPhaseClick,
	"every port of a finding shows":  testManyPorts,
	"the late host of a step shows":  testSteps,
	"every job shows":                testEveryJob,
	"a hang shows its last step":     testHang,
	"a cause shows under the step":   testCause,
	"names stay text":                testHostileNames,
	"green means compared and alike": testGreen,

	"a copied address opens its view": testCopiedAddress,
	"the focus stays after Back":      testFocusAfterBack,
	"the table has a chooser":         testChooserBesideTheTable,
	"an arrow goes one step or size":  testArrowsGoOneAPress,
	"a step leads to its culprit":     testShowItsPorts,
	"every chart zooms alike":         testEveryChartZoomsAlike,
	"the cursor passes under buttons": testCursorPassesUnderButtons,
}

func (b tab) openReport(dir string, selection query.Selection) {
	b.t.Helper()
	b.open(htmlOf(b.t, reportOf(b.t, dir, selection)))
}

// openStairs shows three hosts for 10 s, with the phases load and, from 4 s, train. In second k, every rate is k+1 times that in the first.
// Their pauses are a finding, so the heat map starts with those.
func (b tab) openStairs() {
	stairs := func(first float64) fleettest.Rate {
		return func(at time.Duration) float64 { return first * float64(1+at/time.Second) }
	}
	dir := fleettest.Fleet{Hosts: 3, Ports: 1, Interval: 100 * time.Millisecond, Length: 10 * time.Second, NIC: func(_, _ int, n *fleettest.NIC) {
		n.Tx, n.Rx, n.Paused, n.Marks = stairs(10*fleettest.Gbps), stairs(5*fleettest.Gbps), stairs(1e7), stairs(100)
	}}.Write(b.t)
	fleettest.Mark(b.t, dir, "load", 0)
	fleettest.Mark(b.t, dir, "train", 4*time.Second)
	b.openReport(dir, query.Selection{})
}

const wholeStairs = "--from 0.0s --to 10.0s"

// wantView checks the flags that the page offers, to within two pixels.
func (b tab) wantView(from, to float64) {
	b.t.Helper()
	var gotFrom, gotTo float64
	flags := b.text("#range")
	if _, err := fmt.Sscanf(flags, "--from %fs --to %fs", &gotFrom, &gotTo); err != nil || max(gotFrom-from, from-gotFrom, gotTo-to, to-gotTo) > 0.031 {
		b.t.Errorf("the view is %s, want %v to %v", flags, from, to)
	}
}

func testDrag(b tab) {
	b.openStairs()
	before := b.each("#timeline canvas", "e.toDataURL()")
	b.dragAcross(".port canvas", 0.62, 0.88)
	after := b.each("#timeline canvas", "e.toDataURL()")
	if want := 2 + 3*3; len(before) != want || len(after) != want {
		b.t.Fatalf("%d charts became %d, want the axis, the heat map and three for each port", len(before), len(after))
	}
	for i := range before {
		if before[i] == after[i] {
			b.t.Errorf("chart %d did not zoom", i)
		}
	}
	// The left edge is now in second 6, and one cursor reads every chart.
	b.hover("#heat", 0.01)
	b.wantTexts(".legend output", slices.Repeat([]string{"35 Gb/s", "70 Gb/s", "700/s", "7%"}, 3)...)
	b.wantTexts("#heat-readout", "node02 sim0/1: 7%")

	b.clickOn("#reset")
	b.wantTexts("#range", wholeStairs)
	b.clickAt("#heat", 0.5, 0.8)
	b.wantTexts(".port h3", "node03 sim0/1")
}

func testAddress(b tab) {
	b.openStairs()
	b.dragAcross(".port canvas", 0.2, 0.7)
	b.clickAt("#heat", 0.5, 0.8)
	wantKept := func() {
		b.t.Helper()
		b.waitForCharts()
		b.wantView(2, 7)
		b.wantTexts(".port h3", "node03 sim0/1")
	}
	address := eval[string](b, "location.href")
	b.reload()
	wantKept()

	eval[any](b, "history.back()")
	b.waitFor(`document.querySelectorAll(".port").length === 3`)
	b.wantView(2, 7)
	eval[any](b, "history.back()")
	b.waitFor(`document.querySelector("#range").textContent === "` + wholeStairs + `"`)

	b.visit(address)
	wantKept()
	page, _, _ := strings.Cut(address, "#")
	b.visit(page + "#from=x&to=1e99&ports=none&counter=%3Cb%3E&step=-1")
	b.waitForCharts()
	b.wantTexts("#range", wholeStairs)
}

func testKeyboard(b tab) {
	b.openStairs()
	b.tabTo("#axis")
	b.press(false, "Home", "Enter")
	b.wantView(0, 4)
	b.press(false, "0")

	b.tabTo("#heat")
	b.press(false, "End", "ArrowDown")
	b.wantTexts("#heat-readout", "node02 sim0/1: 10%")
	b.press(false, "Enter")
	b.wantTexts(".port h3", "node02 sim0/1")

	// An arrow moves a hundredth of the view.
	b.tabTo(".port canvas")
	b.press(false, append([]string{"Home"}, slices.Repeat([]string{"ArrowRight"}, 15)...)...)
	b.wantTexts(".legend output", "10 Gb/s", "20 Gb/s", "200/s", "2%")
	b.press(true, "End")
	b.press(false, "Enter", "Home")
	b.wantTexts(".legend output", "10 Gb/s", "20 Gb/s", "200/s", "2%")
	zoomed := b.text("#range")
	if b.press(false, "+"); zoomed == wholeStairs || b.text("#range") == zoomed {
		b.t.Errorf("Enter led to %s, and + to %s", zoomed, b.text("#range"))
	}
	b.press(false, "Escape")
	b.wantTexts(".legend output", "", "", "", "")

	b.tabTo("#capture button")
	if b.press(false, "Enter"); !b.hasFocusOn("#timeline canvas") {
		b.t.Error("the focus stayed behind after a jump")
	}
}

func testPhaseClick(b tab) {
	b.openStairs()
	b.clickAt("#axis", 0.6, 0.2)
	b.wantView(4, 10)
}

func pausing(applies func(host, port int) bool) func(int, int, *fleettest.NIC) {
	return fleettest.OnEach(applies, func(n *fleettest.NIC) { n.Paused = fleettest.Steady(50e6) })
}

func testManyPorts(b tab) {
	for _, hosts := range []int{5, 18} {
		b.openReport(fleettest.Fleet{Hosts: hosts, Ports: 4, NIC: pausing(func(_, port int) bool { return port == 1 })}.Write(b.t), query.Selection{})
		var names []string
		for host := range hosts {
			names = append(names, fmt.Sprintf("node%02d sim1/1", host+1))
		}
		if hosts > 5 {
			b.clickOn(".findings summary")
		}
		listed := eval[string](b, `document.querySelector(".findings").innerText`)
		if missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.Contains(listed, name) }); len(missing) > 0 {
			b.t.Errorf("the finding does not list %q", missing)
		}
		b.clickOn(".findings button")
		b.wantTexts(".port h3", names[:min(hosts, 16)]...)
		if hosts > 16 {
			b.choose("#choice", b.text("#choice :checked + option"))
			b.wantTexts(".port h3", names[16:]...)
		}
	}
}

func testGreen(b tab) {
	for _, test := range []struct {
		hosts, paused int
		named, green  []string
	}{
		{5, 0, nil, []string{"Congestion", "Errors", "Setup"}},
		{5, 2, []string{"node01", "node02"}, []string{"Errors", "Setup"}},
		{5, 4, []string{"node01"}, []string{"Errors", "Setup"}},
		{2, 1, []string{"node01"}, []string{"Errors", "Setup"}},
		{1, 1, []string{"node01"}, nil},
	} {
		b.openReport(fleettest.Fleet{Hosts: test.hosts, Ports: 1, NIC: pausing(func(host, _ int) bool { return host <= test.paused })}.Write(b.t), query.Selection{})
		if named := b.each(".findings .summary", `e.textContent.split(" ")[0]`); !slices.Equal(named, test.named) {
			b.t.Errorf("%d of %d ports pause, and it names %q", test.paused, test.hosts, named)
		}
		b.wantTexts(".calm .topic", test.green...)
	}
}

// lateRing is four hosts in a ring, with steps of 200 ms. Three send a first piece
// 100 ms into a step. The rest waits for node02, which joins at 140 ms.
func lateRing(length time.Duration) fleettest.Fleet {
	sending := func(host int) fleettest.Rate {
		return func(at time.Duration) float64 {
			ms := at.Milliseconds() % 200
			if ms >= 150 || host == 2 && ms >= 140 || host != 2 && ms >= 100 && ms < 110 {
				return 160 * fleettest.Gbps
			}
			return 0
		}
	}
	return fleettest.Fleet{Hosts: 4, Ports: 1, Interval: time.Millisecond, Length: length, NIC: func(host, _ int, n *fleettest.NIC) {
		n.Tx, n.Rx = sending(host), sending((host+2)%4+1)
	}}
}

func testSteps(b tab) {
	b.openReport(lateRing(4050*time.Millisecond).Write(b.t), query.Selection{})
	if topic, summary := b.text(".findings .topic"), b.text(".findings .summary"); !strings.HasPrefix(topic, "Late host") || !strings.Contains(topic, "%") || !strings.HasPrefix(summary, "node02 ") {
		b.t.Errorf("the page opens with %q: %q", topic, summary)
	}
	b.clickOn(".findings button")
	if !b.hasFocusOn("#step-hosts") || !strings.Contains(b.text("#step-summary"), "took 200 ms") {
		b.t.Errorf("Show leads to %q, or the focus stayed behind", b.text("#step-summary"))
	}
	// Rows are 30 pixels high. At 105 ms, only the late host's is empty.
	for host, want := range []bool{true, false, true, true} {
		if sends := b.ink("#step-hosts", 6+30*host+15, 0.52, 0.53)[0][3] == 255; sends != want {
			b.t.Errorf("host %d is drawn as sending: %v", host+1, sends)
		}
	}
	b.moveTo(b.at("#step-hosts", 0.725, 0.33))
	if got := b.text("#step-hosts-readout"); !strings.HasPrefix(got, "node02, 14") || !strings.HasSuffix(got, ": 160 Gb/s") {
		b.t.Errorf("at 145 ms the cursor reads %q", got)
	}

	b.clickAt("#step-times", 0.01, 0.5)
	b.press(false, "ArrowRight", "ArrowRight", "Enter")
	b.reload()
	b.waitFor(`document.querySelector("#step-summary").textContent.startsWith("Step 3 ")`)
}

func testHostileNames(b tab) {
	const name = "</script><b>x"
	dir := fleettest.Fleet{Hosts: 3, Ports: 1,
		NIC: func(host, _ int, n *fleettest.NIC) {
			n.Device, n.Firmware, n.Tx = name, name+fmt.Sprint(host/3), fleettest.Steady(150*fleettest.Gbps)
		},
		Recording: func(_ int, r *capturetest.Recording) {
			r.Command, r.Labels = []string{name}, map[string]string{name: `"><img src=x>`}
			r.Series[0].Counter = name
		},
	}.Write(b.t)
	fleettest.Mark(b.t, dir, name, 0)
	fleettest.Mark(b.t, dir, "\u202egnp", 1900*time.Millisecond)
	b.openReport(dir, query.Selection{})

	b.wantTexts("#capture button", name, `\u202egnp`)
	b.wantTexts(".port h3", "node01 "+name, "node02 "+name, "node03 "+name)
	b.hover("#axis", 0.5)
	if moment := b.text("#moment"); !strings.HasSuffix(moment, " · "+name) {
		b.t.Errorf("the cursor shows %q", moment)
	}
	b.wantTexts("b, img")
}
