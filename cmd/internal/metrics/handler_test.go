package metrics

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

func TestScrapersThatDoNotReadHoldLittleAndKeepNobodyOut(t *testing.T) {
	// The page is more than the kernel buffers for a scraper, and compresses to about 2 MiB.
	var help strings.Builder
	for range 70_000 {
		help.WriteString(rand.Text() + strings.Repeat("x", 100))
	}
	family := &dto.MetricFamily{Name: new("large"), Help: new(help.String()), Type: dto.MetricType_GAUGE.Enum(), Metric: []*dto.Metric{{Gauge: &dto.Gauge{Value: new(7.0)}}}}
	h := &handler{gatherer: prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return []*dto.MetricFamily{family}, nil })}
	server := httptest.NewServer(h)
	defer server.Close()

	var first net.Conn
	for range 24 {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, "GET /metrics HTTP/1.0\r\n\r\n")
		if _, err := conn.Read(make([]byte, 1)); err != nil { // so that each has a page of its own
			t.Fatal(err)
		}
		first = cmp.Or(first, conn)
	}
	for _, compressed := range []bool{true, false} {
		response, err := (&http.Client{Transport: &http.Transport{DisableCompression: !compressed}}).Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || !bytes.HasSuffix(body, []byte("\nlarge 7\n")) || response.Uncompressed != compressed {
			t.Errorf("a good scrape gets %s with %d bytes: %v", response.Status, len(body), err)
		}
	}
	if rest, _ := io.ReadAll(first); bytes.HasSuffix(rest, []byte("\nlarge 7\n")) {
		t.Error("the first page was held to the end")
	}
	h.making.Lock()
	defer h.making.Unlock()
	if held := len(h.held) * len(h.held[0].gzipped); held > mostHeldBytes {
		t.Errorf("%d bytes are held", held)
	}
}
