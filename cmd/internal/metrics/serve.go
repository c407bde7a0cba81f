package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rdmarec/rdmarec/internal/usage"
)

// Listen opens an address such as 10.0.0.1:9877. One with no host, such as :9877 or 9877, means loopback.
func Listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = "", address
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, usage.Errorf("cannot listen on %q: give a port up to 65535, as in :9877 for loopback or 0.0.0.0:9877 for every address", address)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

// Serve answers GET /metrics, and nothing else, until ctx ends.
func Serve(ctx context.Context, listener net.Listener, gatherer prometheus.Gatherer) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", &handler{gatherer: gatherer})
	server := &http.Server{
		Handler: mux, MaxHeaderBytes: 16 << 10, ErrorLog: log.New(io.Discard, "", 0),
		ReadTimeout: 5 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// WriteFile replaces a file for node_exporter's textfile collector in one step.
func WriteFile(path string, gatherer prometheus.Gatherer) error {
	err := prometheus.WriteToTextfile(path, gatherer)
	if cause := errors.Unwrap(err); cause != nil { // without the name of the draft
		return fmt.Errorf("cannot write %s: %w", path, cause)
	}
	return err
}
