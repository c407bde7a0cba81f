package report

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/rdmarec/rdmarec/internal/capture/capturetest"
	"github.com/rdmarec/rdmarec/internal/fleettest"
	"github.com/rdmarec/rdmarec/internal/testenv"
	"github.com/rdmarec/rdmarec/query"
)

// A tab shows one report.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string

	mu sync.Mutex
	// noise is what went to the console, and every request but that for the page.
	noise []string
}

// open serves a report on loopback, where a browser would fetch more than from a file.
func open(browser context.Context, t *testing.T, html []byte) *tab {
	b := &tab{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			b.hear("served " + r.URL.Path)
		}
		_, _ = w.Write(html)
	}))
	t.Cleanup(server.Close)
	b.url = server.URL + "/"
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithListener(b.listen))
	t.Cleanup(cancel)
	b.ctx = ctx
	b.do(chromedp.EmulateViewport(1200, 2000), chromedp.Navigate(b.url), chromedp.WaitReady(chromedp.CSS("#summaries tr")))
	return b
}

func (b *tab) listen(event any) {
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if e.Request.URL != b.url {
			b.hear("requested " + e.Request.URL)
		}
	case *runtime.EventConsoleAPICalled:
		b.hear(fmt.Sprint("console.", e.Type))
	case *runtime.EventExceptionThrown:
		b.hear(e.ExceptionDetails.Exception.Description)
	case *log.EventEntryAdded:
		b.hear(e.Entry.Text)
	}
}

func (b *tab) hear(noise string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.noise = append(b.noise, noise)
}

func (b *tab) heard() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.noise)
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatalf("%v, after %q", err, b.heard())
	}
}

func eval[T any](b *tab, script string) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	check(b.t, err)
	return result
}

// each returns an expression of e for each element that a selector matches.
func (b *tab) each(selector, expression string) []string {
	b.t.Helper()
	return eval[[]string](b, fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => %s)", selector, expression))
}

// at returns the point that lies some shares of the way across and down a chart's plot.
func (b *tab) at(selector string, across, down float64) (x, y float64) {
	b.t.Helper()
	const gutter, margin = 92, 14
	box := eval[struct{ X, Y, Width, Height float64 }](b, fmt.Sprintf(
		"(({x, y, width, height}) => ({X: x, Y: y, Width: width, Height: height}))(document.querySelector(%q).getBoundingClientRect())", selector))
	return box.X + gutter + across*(box.Width-gutter-margin), box.Y + down*box.Height
}

func (b *tab) hover(selector string, across float64) {
	b.t.Helper()
	x, y := b.at(selector, across, 0.5)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
}

func (b *tab) wantTexts(selector string, want ...string) {
	b.t.Helper()
	if got := b.each(selector, "e.textContent"); !slices.Equal(got, want) {
		b.t.Errorf("%s shows %q, want %q", selector, got, want)
	}
}

func (b *tab) wantQuiet() {
	b.t.Helper()
	if noise := b.heard(); len(noise) > 0 {
		b.t.Errorf("the page made noise: %q", noise)
	}
}

func TestInBrowser(t *testing.T) {
	// chromedp turns the sandbox off only for root, as which Chromium does not start with it.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.StartTimeout(2*time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	defer cancel()
	browser, cancel := chromedp.NewContext(ctx)
	defer cancel()
	if err := chromedp.Do(browser); err != nil {
		testenv.Lacks(t, "needs a chromium that starts, which its sandbox may not in a container: %v", err)
	}

	t.Run("a drag zooms every chart", func(t *testing.T) { testDrag(browser, t) })
	t.Run("names stay text", func(t *testing.T) { testHostileNames(browser, t) })
	t.Run("a spike in a day is seen", func(t *testing.T) { testSpike(browser, t) })
}

func testDrag(browser context.Context, t *testing.T) {
	// In second k, every rate is k+1 times that in the first.
	stairs := func(first float64) fleettest.Rate {
		return func(at time.Duration) float64 { return first * float64(1+at/time.Second) }
	}
	dir := fleettest.Fleet{Hosts: 3, Ports: 1, Interval: 100 * time.Millisecond, Length: 10 * time.Second, NIC: func(_, _ int, n *fleettest.NIC) {
		n.Tx, n.Rx, n.Paused, n.Marks = stairs(10*fleettest.Gbps), stairs(5*fleettest.Gbps), stairs(1e7), stairs(100)
	}}.Write(t)
	b := open(browser, t, htmlOf(t, reportOf(t, dir, query.Selection{})))

	before := b.each("#timeline canvas", "e.toDataURL()")
	fromX, y := b.at(".port canvas", 0.62, 0.5)
	toX, _ := b.at(".port canvas", 0.88, 0.5)
	b.do(chromedp.DragAndDropXY(fromX, y, toX, y))
	after := b.each("#timeline canvas", "e.toDataURL()")
	if want := 2 + 3*3; len(before) != want || len(after) != want {
		t.Fatalf("%d charts became %d, want the axis, the heat map and three for each port", len(before), len(after))
	}
	for i := range before {
		if before[i] == after[i] {
			t.Errorf("chart %d did not zoom", i)
		}
	}
	// The left edge is now in second 6, and one cursor reads every chart.
	b.hover("#heat", 0.01)
	b.wantTexts(".legend output", slices.Repeat([]string{"35 Gb/s", "70 Gb/s", "700/s", "7%"}, 3)...)
	b.wantTexts("#heat-readout", "node02 sim0/1: 70 Gb/s")

	b.do(chromedp.Click(chromedp.CSS("#reset")))
	if !slices.Equal(before, b.each("#timeline canvas", "e.toDataURL()")) {
		t.Error("Reset did not bring the charts back")
	}
	b.do(chromedp.MouseClickXY(b.at("#heat", 0.5, 0.8)))
	b.wantTexts(".port h3", "node03 sim0/1")
	b.wantQuiet()

	if eval[bool](b, `fetch("/more").then(() => true, () => false)`) || slices.Contains(b.heard(), "served /more") {
		t.Error("the page's policy lets it fetch")
	}
}

func testHostileNames(browser context.Context, t *testing.T) {
	const name = "</script><b>x"
	dir := fleettest.Fleet{Hosts: 3, Ports: 1,
		NIC: func(host, _ int, n *fleettest.NIC) {
			n.Device, n.Firmware, n.Tx = name, name+fmt.Sprint(host/3), fleettest.Steady(150*fleettest.Gbps)
		},
		Recording: func(_ int, r *capturetest.Recording) {
			r.Command, r.Labels = []string{name}, map[string]string{name: `"><img src=x>`}
			r.Series[0].Counter = name
		},
	}.Write(t)
	fleettest.Mark(t, dir, name, 0)
	fleettest.Mark(t, dir, "\u202egnp", 1900*time.Millisecond)
	b := open(browser, t, htmlOf(t, reportOf(t, dir, query.Selection{})))

	b.wantTexts("#capture button", name, `\u202egnp`)
	b.wantTexts(".port h3", "node01 "+name, "node02 "+name, "node03 "+name)
	b.hover("#axis", 0.5)
	if moment := b.each("#moment", "e.textContent")[0]; !strings.HasSuffix(moment, " · "+name) {
		t.Errorf("the cursor shows %q", moment)
	}
	b.wantTexts("b, img")
	b.wantQuiet()
}

func testSpike(browser context.Context, t *testing.T) {
	b := open(browser, t, htmlOf(t, reportOf(t, writeDay(t), query.Selection{})))

	// Three quarters of the way up the chart, only the spike leaves ink, 15/24 of the way across.
	// A copy is read, as Chromium warns of reading back a canvas.
	inked := eval[[]int](b, `(() => {
		const chart = document.querySelector(".port canvas"), pen = new OffscreenCanvas(chart.width, chart.height).getContext("2d");
		pen.drawImage(chart, 0, 0);
		const row = pen.getImageData(92, 35, chart.width - 106, 1).data;
		return [...Array(row.length / 4).keys()].filter(x => row[4 * x + 3] > 80).map(x => Math.round(x / (row.length / 4) * 24));
	})()`)
	if !slices.Equal(slices.Compact(inked), []int{15}) {
		t.Errorf("there is ink at the hours %v", inked)
	}

	b.do(chromedp.Click(chromedp.CSS("#bursts button")))
	b.hover(".port canvas", 0.25)
	b.wantTexts(".legend output", "10 Gb/s")
	for range 4 {
		eval[chromedp.Void](b, `document.getElementById("zoom-in").click()`)
	}
	for across, want := range map[float64]string{0.49: "10 Gb/s", 0.5: "190 Gb/s", 0.51: "10 Gb/s"} {
		b.hover(".port canvas", across)
		b.wantTexts(".legend output", want)
	}
	b.wantQuiet()
}
