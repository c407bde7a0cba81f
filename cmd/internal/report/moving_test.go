package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
)

func (b tab) openLateRing() {
	b.t.Helper()
	b.openReport(lateRing(4050*time.Millisecond).Write(b.t), query.Selection{})
}

// wantInView checks that the top and the bottom of an element are on the screen, and under nothing else.
func (b tab) wantInView(selector string) {
	b.t.Helper()
	if !eval[bool](b, fmt.Sprintf(`(e => {
		const box = e.getBoundingClientRect();
		return [box.top + 2, box.bottom - 2].every(y => e.contains(document.elementFromPoint(box.x + box.width / 2, y)));
	})(document.querySelector(%q))`, selector)) {
		b.t.Errorf("%s is not in view, but at %s", selector, b.each(selector, "e.getBoundingClientRect().top")[0])
	}
}

// choose picks the entry of a menu that reads so.
func (b tab) choose(selector, entry string) {
	b.t.Helper()
	eval[any](b, fmt.Sprintf(`(menu => { menu.value = %q; menu.dispatchEvent(new Event("change")); })(document.querySelector(%q))`, entry, selector))
}

func (b tab) wantPrefix(selector, prefix string) {
	b.t.Helper()
	if got := b.text(selector); !strings.HasPrefix(got, prefix) {
		b.t.Errorf("%s shows %q, want %q", selector, got, prefix)
	}
}

func testCopiedAddress(b tab) {
	b.openLateRing()
	page := eval[string](b, "location.href")
	const lastPort = ".port:last-child canvas"
	b.dragAcross(lastPort, 0.2, 0.7)
	zoomed := eval[string](b, "location.href")
	b.clickOn(".findings button")
	for address, chart := range map[string]string{
		zoomed: lastPort, eval[string](b, "location.href"): "#step-hosts", page + "#from=1&to=2": "#heat", page + "#step=3&at=nowhere": "#step-hosts",
	} {
		b.visit(address)
		b.waitForCharts()
		b.wantInView(chart)
	}
	// As when it is pasted into a tab that shows the report.
	eval[any](b, `(scrollTo(0, 0), location.hash = "from=2&to=3")`)
	b.waitFor(`document.querySelector("#range").textContent.startsWith("--from 2.0")`)
	b.wantInView("#heat")
}

func testFocusAfterBack(b tab) {
	b.openLateRing()
	const second, third = "#bursts tr:nth-child(2) button", "#bursts tr:nth-child(3) button"
	b.choose("#choice", "of node03")
	eval[any](b, fmt.Sprintf("document.querySelector(%q).focus()", second))
	b.press(false, "Enter")
	whileAway := b.text("#range")
	eval[any](b, "history.back()")
	b.waitFor(fmt.Sprintf(`document.querySelector("#range").textContent !== %q`, whileAway))
	if b.press(false, "Tab"); !b.hasFocusOn(third) {
		b.t.Errorf("Tab led to %q", eval[string](b, "document.activeElement.outerHTML.slice(0, 80)"))
	}
	eval[any](b, "history.forward()")
	b.waitFor(`document.activeElement.matches(".port canvas")`)

	b.press(false, "+")
	eval[any](b, "history.back()")
	b.waitFor(fmt.Sprintf(`document.querySelector("#range").textContent === %q`, whileAway))
	if !b.hasFocusOn(".port canvas") {
		b.t.Error("undoing a zoom took the focus off its chart")
	}
}

func testChooserBesideTheTable(b tab) {
	b.openStairs()
	b.hover("#spread-choice", 0.5)
	b.choose("#spread-choice", "of node02")
	b.wantInView("#spread-choice")
	// The last of ten seconds is at 100 Gb/s.
	rows := b.each("#summaries tr", "[0, 1, 5].map(i => e.cells[i].textContent).join(' ')")
	if all := strings.Join(rows, "\n"); !strings.Contains(all, "node02 sim0/1 tx_bytes 100 Gb/s") || strings.Count(all, "node02") != len(rows) {
		b.t.Errorf("the table lists %q", rows)
	}
	b.wantTexts(".port h3", "node02 sim0/1")
}

func testArrowsGoOneAPress(b tab) {
	// The steps are 2.6 pixels wide, and then less than one.
	for _, length := range []time.Duration{80 * time.Second, 300 * time.Second} {
		ring := lateRing(length)
		ring.Interval = 5 * time.Millisecond
		b.openReport(ring.Write(b.t), query.Selection{})
		b.tabTo("#step-times")
		b.press(false, "Home")
		for step := 2; step <= 8; step++ {
			b.press(false, "ArrowRight")
			b.wantPrefix("#step-times-readout", fmt.Sprintf("Step %d ", step))
		}
		b.press(false, "ArrowLeft", "Enter")
		b.wantPrefix("#step-summary", "Step 7 ")
	}

	b.openSweep()
	b.tabTo("#sweeps canvas")
	// The view holds two sizes, and follows the cursor.
	b.press(false, "Home", "+")
	for _, size := range []string{"32 KiB", "1 MiB", "32 MiB", "32 MiB"} {
		b.press(false, "ArrowRight")
		b.wantPrefix("#sweeps output", size)
	}
}

func testDoubleClick(b tab) {
	b.openLateRing()
	b.choose("#choice", "of node01")
	b.choose("#step-choice", "5")
	for _, chart := range []string{"#heat", "#step-times"} {
		before := eval[string](b, `location.hash.replace(/&at=.*/, "")`)
		b.dragAcross(chart, 0.4, 0.9)
		zoomed := eval[string](b, "location.hash")
		x, y := b.at(chart, 0.5, 0.8)
		b.click(x, y, 2)
		if after := eval[string](b, `location.hash.replace(/&at=.*/, "")`); after != before {
			b.t.Errorf("a double click on %s led to %s, not to %s", chart, after, before)
		}
		b.wantTexts(".port h3", "node01 sim0/1")
		b.wantPrefix("#step-summary", "Step 5 ")
		// Nor is the pick a step in the history.
		eval[any](b, "history.back()")
		b.waitFor(fmt.Sprintf("location.hash === %q", zoomed))
	}
}

func testShowItsPorts(b tab) {
	b.openLateRing()
	b.choose("#choice", "of node04")
	b.clickOn("#step-ports")
	b.wantInView("#port-1 canvas")
	b.wantTexts("#port-1 h3", "node02 sim0/1")
}

func testLowScreen(b tab) {
	for _, width := range []int64{844, 600} {
		b.driver.(*chromium).do(chromedp.EmulateViewport(width, 390))
		b.openLateRing()
		b.clickOn(".findings button")
		b.wantInView("#step-hosts")
		b.clickOn("#step-ports")
		b.wantInView("#port-1 canvas")

		b.openReport(fleettest.Fleet{Hosts: 5, Ports: 1, NIC: pausing(func(host, _ int) bool { return host == 3 })}.Write(b.t), query.Selection{})
		b.clickOn(".findings button")
		b.wantInView(`#port-2 canvas[aria-label^="Paused"]`)
	}
}

func testEveryChartZoomsAlike(b tab) {
	reset := func(chart, button string) {
		b.t.Helper()
		b.clickOn(button)
		if address := eval[string](b, "location.hash"); strings.Contains(address, "from=") {
			b.t.Errorf("Reset leaves %s at %s", chart, address)
		}
	}
	b.openLateRing()
	for chart, button := range map[string]string{"#step-times": "#steps-reset", "#step-hosts": "#step-reset"} {
		b.dragAcross(chart, 0.4, 0.6)
		b.waitFor(`location.hash.includes("from=")`)
		reset(chart, button)
	}

	// A drag within one size leaves two, each with its line to both sides.
	b.openSweep()
	b.dragAcross("#sweeps canvas", 0.51, 0.55)
	b.waitFor(`location.hash.includes("sweep0-from=1&sweep0-to=3")`)
	// The scale ends at 120 Gb/s. The wire has 80 at a quarter of the way across, and so 64 at a twentieth.
	if color := b.ink("#sweeps canvas", 10+196*(120-64)/120, 0.05, 0.06)[0]; color[3] < 100 {
		b.t.Errorf("the line does not reach the edge: %v", color)
	}
	reset("the sweep", "#sweep0-reset")
}

func testCursorPassesUnderButtons(b tab) {
	b.openLateRing()
	for chart, button := range map[string]string{"#heat": "#zoom-in", ".port canvas": "#choice", "#axis": "#heat-counter", "#step-hosts": "#step-ports"} {
		x, _ := b.at(button, 0.5, 0.5)
		_, y := b.at(chart, 0.5, 0.5)
		b.moveTo(x, y)
		if top := eval[[2]string](b, fmt.Sprintf(`((chart, button) => {
			const cursors = [...chart.closest(".view").querySelectorAll(".cursor")];
			for (const cursor of cursors) cursor.style.pointerEvents = "auto";
			const x = cursors[0].getBoundingClientRect().x + 0.4;
			const top = [chart, button].map(e => e.getBoundingClientRect()).map(box => document.elementFromPoint(x, box.y + box.height / 2).className);
			for (const cursor of cursors) cursor.style.pointerEvents = "";
			return top;
		})(document.querySelector(%q), document.querySelector(%q))`, chart, button)); top[0] != "cursor" || top[1] == "cursor" {
			b.t.Errorf("on top of %s and %s are %q", chart, button, top)
		}
	}
}

func testTappedReadingStays(b tab) {
	c := b.driver.(*chromium)
	c.do(chromedp.EmulateViewport(390, 800, chromedp.EmulateMobile, chromedp.EmulateTouch))
	b.openStairs()
	// No timer may clear it, however long.
	eval[any](b, `(later => { window.setTimeout = (action) => later(action, 0); })(setTimeout)`)
	x, y := b.at(".port canvas", 0.35, 0.5)
	c.do(chromedp.TapXY(x, y))
	// Nor may a swipe that scrolls.
	for _, touch := range []input.DispatchTouchEventParams{
		{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: x + 100, Y: y}}},
		{Type: "touchMove", TouchPoints: []*input.TouchPoint{{X: x + 100, Y: y - 40}}},
		{Type: "touchMove", TouchPoints: []*input.TouchPoint{{X: x + 100, Y: y - 80}}},
		{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}},
	} {
		_, err := chromedp.Call(c.ctx, input.DispatchTouchEvent, touch)
		check(b.t, err)
	}
	eval[any](b, `new Promise(done => setTimeout(done))`)
	b.wantTexts("#port-0 output", "20 Gb/s", "40 Gb/s", "400/s", "4%")
}

func testCopyConfirms(b tab) {
	b.openStairs()
	for clipboard, want := range map[string]string{`async text => { window.copied = text; }`: "Copied", `() => Promise.reject(new Error("not allowed"))`: "Selected"} {
		eval[any](b, "void (navigator.clipboard.writeText = "+clipboard+")")
		b.clickOn("#copy-range")
		b.waitFor(fmt.Sprintf(`document.querySelector("#copy-range").textContent === %q`, want))
	}
	if copied := eval[string](b, "window.copied"); copied != wholeStairs {
		b.t.Errorf("it copied %q", copied)
	}
	b.clickOn("#zoom-in")
	b.wantTexts("#copy-range", "Copy")
}
