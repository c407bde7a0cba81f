package bucket

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	attempts     = 5
	mostRequests = 32
	// mostAnswerBytes is far more than a range or a page of a list has.
	mostAnswerBytes = 8 << 20
)

// longestSilence is how long a server may send nothing. Tests shorten it.
var longestSilence = 15 * time.Second

var errSilent = errors.New("it does not answer")

var fetched atomic.Int64

// Fetched returns the bytes that this process has had from buckets.
func Fetched() int64 { return fetched.Load() }

// A transport takes in a whole answer before it returns. The client library then
// also retries one that breaks off or stalls halfway.
type transport struct{ *http.Transport }

func newTransport(certificatesFile string) (transport, error) {
	t := transport{&http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: mostRequests, IdleConnTimeout: longestSilence, DisableCompression: true}}
	if certificatesFile == "" {
		return t, nil
	}
	certificates, err := os.ReadFile(certificatesFile)
	if err != nil {
		return t, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
	}
	t.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	if !t.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates) {
		return t, fmt.Errorf("AWS_CA_BUNDLE: %s holds no PEM certificate", certificatesFile)
	}
	return t, nil
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	defer cancel(nil)
	silence := time.AfterFunc(longestSilence, func() { cancel(errSilent) })
	defer silence.Stop()
	response, err := t.Transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body := newBuffer(response.ContentLength)
	if _, err := body.ReadFrom(io.LimitReader(watched{response.Body, silence}, mostAnswerBytes)); err != nil {
		return nil, err
	}
	whole := *response
	whole.Body, whole.Request = body, request
	return &whole, nil
}

// watched puts off a timer for as long as bytes arrive.
type watched struct {
	io.Reader
	silence *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.silence.Reset(longestSilence)
	n, err := w.Reader.Read(p)
	fetched.Add(int64(n))
	return n, err
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// A buffer goes back to its pool when it is closed.
type buffer struct{ *bytes.Buffer }

func newBuffer(size int64) *buffer {
	b := &buffer{buffers.Get().(*bytes.Buffer)}
	b.Reset()
	b.Grow(int(min(max(size, 0), mostAnswerBytes)) + bytes.MinRead)
	return b
}

func (b *buffer) Close() error {
	buffers.Put(b.Buffer)
	b.Buffer = new(bytes.Buffer) // the library may drain and close a body twice
	return nil
}
