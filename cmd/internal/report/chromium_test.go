package report

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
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
	"github.com/chromedp/chromedp/kb"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

func TestInChromium(t *testing.T) {
	// chromedp turns the sandbox off only for root, as which Chromium does not start with it.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.StartTimeout(2*time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	defer cancel()
	browser, cancel := chromedp.NewContext(ctx)
	defer cancel()
	if err := chromedp.Do(browser); err != nil {
		testenv.Lacks(t, "needs a chromium that starts, which its sandbox may not in a container: %v", err)
	}
	tests := maps.Clone(inEveryBrowser)
	maps.Copy(tests, inChromium)
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			c := &chromium{t: t}
			ctx, cancel := chromedp.NewContext(browser, chromedp.WithListener(c.listen))
			defer cancel()
			c.ctx = ctx
			c.do(chromedp.EmulateViewport(1200, 1000))
			b := tab{t, c}
			tests[name](b)
			b.wantQuiet()
		})
	}
}

// A chromium drives a tab by the DevTools protocol.
type chromium struct {
	t   *testing.T
	ctx context.Context

	mu    sync.Mutex
	url   string
	heard []string
}

// show serves a report on loopback, where a browser would fetch more than from a file.
func (c *chromium) show(html []byte) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			c.hear("served " + r.URL.Path)
		}
		_, _ = w.Write(html)
	}))
	c.t.Cleanup(server.Close)
	c.mu.Lock()
	c.url = server.URL + "/"
	c.mu.Unlock()
	c.do(chromedp.Navigate(server.URL))
}

func (c *chromium) visit(url string) { c.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url)) }

func (c *chromium) reload() { c.do(chromedp.Reload()) }

func (c *chromium) listen(event any) {
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		c.mu.Lock()
		isPage := e.Request.URL == c.url
		c.mu.Unlock()
		if !isPage && !strings.HasPrefix(e.Request.URL, "about:") {
			c.hear("requested " + e.Request.URL)
		}
	case *runtime.EventConsoleAPICalled:
		c.hear(fmt.Sprint("console.", e.Type))
	case *runtime.EventExceptionThrown:
		c.hear(e.ExceptionDetails.Exception.Description)
	case *log.EventEntryAdded:
		c.hear(e.Entry.Text)
	}
}

func (c *chromium) hear(noise string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard = append(c.heard, noise)
}

// noise forgets what it returns.
func (c *chromium) noise() (heard []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	heard, c.heard = c.heard, nil
	return heard
}

func (c *chromium) do(actions ...chromedp.Action[chromedp.Void]) {
	c.t.Helper()
	if err := chromedp.Do(c.ctx, actions...); err != nil {
		c.t.Fatalf("%v, after %q", err, c.noise())
	}
}

func (c *chromium) eval(script string, result any) {
	c.t.Helper()
	text, err := chromedp.Run(c.ctx, chromedp.Evaluate[string]("Promise.resolve("+script+").then(v => JSON.stringify(v ?? null))", chromedp.EvalAwaitPromise))
	check(c.t, err)
	check(c.t, json.Unmarshal([]byte(text), result))
}

func (c *chromium) moveTo(x, y float64) {
	c.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
}

func (c *chromium) click(x, y float64, times int) {
	for n := range times {
		c.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(n+1)))
	}
}

func (c *chromium) drag(fromX, toX, y float64) { c.do(chromedp.DragAndDropXY(fromX, y, toX, y)) }

func (c *chromium) press(shift bool, keys ...string) {
	named := map[string]string{
		"Tab": kb.Tab, "Enter": kb.Enter, "Escape": kb.Escape, "Home": kb.Home, "End": kb.End,
		"ArrowLeft": kb.ArrowLeft, "ArrowRight": kb.ArrowRight, "ArrowDown": kb.ArrowDown,
	}
	var options []chromedp.KeyOption
	if shift {
		options = append(options, chromedp.KeyModifiers(chromedp.ModifierShift))
	}
	for _, key := range keys {
		if code, ok := named[key]; ok {
			key = code
		}
		c.do(chromedp.KeyEvent(key, options...))
	}
}
