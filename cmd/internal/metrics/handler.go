package metrics

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
)

// mostHeldBytes bounds the pages that slow scrapers still hold. One of a thousand hosts has about a megabyte.
const mostHeldBytes = 16 << 20

// A handler answers scrapes in memory that does not grow with their number. It makes one page
// at a time, compressed, which all who were waiting share. Whoever holds too old a one is cut off.
type handler struct {
	gatherer prometheus.Gatherer

	making sync.Mutex
	// held are the pages that are being sent, and last of all the latest.
	held []*page
}

type page struct {
	started time.Time
	gzipped []byte
	readers atomic.Int32
	// kept ends when the page's readers must let go of it.
	kept context.Context
	drop context.CancelFunc
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p, err := h.take(time.Now())
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer p.readers.Add(-1)
	controller := http.NewResponseController(w)
	defer context.AfterFunc(p.kept, func() { _ = controller.SetWriteDeadline(time.Now()) })()

	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	var body io.Reader = bytes.NewReader(p.gzipped)
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
	} else {
		body, _ = gzip.NewReader(body) // its header was just written
	}
	_, _ = io.Copy(w, body) // only the scraper can fail
}

// take returns a page that is no older than a request, and counts that among its readers.
func (h *handler) take(asked time.Time) (*page, error) {
	h.making.Lock()
	defer h.making.Unlock()
	if n := len(h.held); n == 0 || h.held[n-1].started.Before(asked) {
		p, err := h.render()
		if err != nil {
			return nil, err
		}
		h.held = append(slices.DeleteFunc(h.held, func(p *page) bool { return p.readers.Load() == 0 }), p)
		h.dropOldest()
	}
	p := h.held[len(h.held)-1]
	p.readers.Add(1)
	return p, nil
}

func (h *handler) dropOldest() {
	size := 0
	for _, p := range h.held {
		size += cap(p.gzipped)
	}
	for size > mostHeldBytes && len(h.held) > 2 {
		size -= cap(h.held[0].gzipped)
		h.held[0].drop()
		h.held = slices.Delete(h.held, 0, 1)
	}
}

func (h *handler) render() (*page, error) {
	p := &page{started: time.Now()}
	families, err := h.gatherer.Gather()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // the level is valid
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(zipper, family); err != nil {
			return nil, err
		}
	}
	if err := zipper.Close(); err != nil {
		return nil, err
	}
	p.gzipped = out.Bytes()
	p.kept, p.drop = context.WithCancel(context.Background())
	return p, nil
}
