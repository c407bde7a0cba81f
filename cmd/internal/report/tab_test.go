package report

import (
	"fmt"
	"slices"
	"testing"
)

// A driver works a page of a real browser, with the events that a reader's mouse and keyboard send.
type driver interface {
	// show loads a report, and visit an address afresh.
	show(html []byte)
	visit(url string)
	reload()
	// eval waits for a promise, and decodes the result as JSON would.
	eval(script string, result any)
	moveTo(x, y float64)
	click(x, y float64, times int)
	drag(fromX, toX, y float64)
	// press takes keys as KeyboardEvent.key names them.
	press(shift bool, keys ...string)
	// noise returns what went to the console, and every request but that for the page.
	noise() []string
}

// A tab shows one report.
type tab struct {
	t *testing.T
	driver
}

func (b tab) open(html []byte) {
	b.t.Helper()
	b.show(html)
	b.waitForCharts()
}

func (b tab) waitForCharts() { b.t.Helper(); b.waitFor(`document.querySelector(".port")`) }

// waitFor returns once a condition holds, and fails the test if it never does.
func (b tab) waitFor(condition string) {
	b.t.Helper()
	if !eval[bool](b, fmt.Sprintf(`(async () => {
		for (let i = 0; i < 3000 && !(%s); i++) await new Promise(done => setTimeout(done, 20));
		return Boolean(%[1]s);
	})()`, condition)) {
		b.t.Fatalf("it never held that %s, after %q", condition, b.noise())
	}
}

func eval[T any](b tab, script string) (result T) {
	b.t.Helper()
	b.eval(script, &result)
	return result
}

// each returns an expression of e for each element that a selector matches.
func (b tab) each(selector, expression string) []string {
	b.t.Helper()
	return eval[[]string](b, fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => String(%s))", selector, expression))
}

// at returns the point that lies some shares of the way across and down a chart's plot, or
// any other element. It scrolls there if it must.
func (b tab) at(selector string, across, down float64) (x, y float64) {
	b.t.Helper()
	point := eval[[2]float64](b, fmt.Sprintf(`(e => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getBoundingClientRect(), plot = e.matches(".timed");
		const left = plot ? parseFloat(getComputedStyle(e).getPropertyValue("--gutter")) : 0, right = plot ? 14 : 0;
		return [box.x + left + %v * (box.width - left - right), box.y + %v * box.height];
	})(document.querySelector(%q))`, across, down, selector))
	return point[0], point[1]
}

func (b tab) hover(selector string, across float64) {
	b.t.Helper()
	b.moveTo(b.at(selector, across, 0.5))
}

func (b tab) clickOn(selector string) { b.t.Helper(); b.clickAt(selector, 0.5, 0.5) }

func (b tab) clickAt(selector string, across, down float64) {
	b.t.Helper()
	x, y := b.at(selector, across, down)
	b.click(x, y, 1)
}

func (b tab) dragAcross(selector string, from, to float64) {
	b.t.Helper()
	fromX, y := b.at(selector, from, 0.5)
	toX, _ := b.at(selector, to, 0.5)
	b.drag(fromX, toX, y)
}

// tabTo presses Tab until the focus is on what a selector matches.
func (b tab) tabTo(selector string) {
	b.t.Helper()
	for range 40 {
		if b.press(false, "Tab"); b.hasFocusOn(selector) {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

func (b tab) hasFocusOn(selector string) bool {
	return eval[bool](b, fmt.Sprintf("document.activeElement.matches(%q)", selector))
}

// ink returns the colours of a chart at some shares of the way across its plot, at one height in pixels.
// A copy is read, as Chromium warns of reading back a canvas.
func (b tab) ink(selector string, y int, from, to float64) [][4]int {
	b.t.Helper()
	return eval[[][4]int](b, fmt.Sprintf(`(chart => {
		const pen = new OffscreenCanvas(chart.width, chart.height).getContext("2d");
		const left = parseFloat(getComputedStyle(chart).getPropertyValue("--gutter")), width = chart.width - left - 14;
		pen.drawImage(chart, 0, 0);
		const row = pen.getImageData(left + %v * width, %d, %v * width, 1).data;
		return Array.from({length: row.length / 4}, (_, x) => [...row.slice(4 * x, 4 * x + 4)]);
	})(document.querySelector(%q))`, from, y, to-from, selector))
}

func (b tab) text(selector string) string {
	b.t.Helper()
	return eval[string](b, fmt.Sprintf("document.querySelector(%q).textContent", selector))
}

func (b tab) wantTexts(selector string, want ...string) {
	b.t.Helper()
	if got := b.each(selector, "e.textContent"); !slices.Equal(got, want) {
		b.t.Errorf("%s shows %q, want %q", selector, got, want)
	}
}

func (b tab) wantQuiet() {
	b.t.Helper()
	if noise := b.noise(); len(noise) > 0 {
		b.t.Errorf("the page made noise: %q", noise)
	}
}
