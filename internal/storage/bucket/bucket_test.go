package bucket

import (
	"bytes"
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/storage"
	"github.com/rdmarec/rdmarec/internal/testkit/buckettest"
)

func TestMain(m *testing.M) {
	minio.DefaultRetryUnit = time.Millisecond
	os.Exit(m.Run())
}

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666)); err != nil {
		t.Fatal(err)
	}
	return path
}

// serveNoise serves the one object run/a.parquet.
func serveNoise(t *testing.T, server *buckettest.Server, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	server.Dir = t.TempDir()
	write(t, filepath.Join(server.Dir, "run/a.parquet"), data)
	server.Start(t)
	return data
}

func readAll(ctx context.Context, url string, afterListing func()) ([]byte, error) {
	l, err := List(ctx, url, "")
	if err != nil {
		return nil, err
	}
	afterListing()
	r, err := l.Files[0].Open()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(r, 0, r.Size()))
}

func TestListsAsAFolder(t *testing.T) {
	server := (&buckettest.Server{Dir: t.TempDir(), PageSize: 2}).Start(t)
	for _, key := range []string{"run/.a", "run/_m1", "run/b c+%é", "run/d", "run/d2", "run/n/e", "run/n/o/f", "run/.hidden/g", "run2/h"} {
		write(t, filepath.Join(server.Dir, key), []byte(key))
	}
	const run = "run/.a,run/_m1,run/b c+%é,run/d,run/d2,run/n/e,run/n/o/f"
	for suffix, want := range map[string]string{"/run": run, "/run/": run, "": run + ",run2/h", "/run/.hidden": "run/.hidden/g", "/run/d": "run/_m1,run/d"} {
		l, err := List(t.Context(), buckettest.URL+suffix, "_m")
		if l.Named != nil {
			l.Files = append(l.Files, l.Named)
		}
		got := lists.Map(l.Files, func(f storage.Remote) string {
			r, _ := f.Open()
			contents, _ := io.ReadAll(io.NewSectionReader(r, 0, r.Size()))
			if f.Path() != buckettest.URL+"/"+string(contents) {
				t.Errorf("%s holds %q", f.Path(), contents)
			}
			return string(contents)
		})
		if slices.Sort(got); err != nil || strings.Join(got, ",") != want {
			t.Errorf("%q has %q, %v; want %s", suffix, got, err, want)
		}
	}
}

func TestAnyReadGivesTheObjectsBytes(t *testing.T) {
	for _, limit := range []int64{64 << 20, 3 << 20} {
		usual := spooled.limit
		spooled.mu.Lock()
		spooled.limit = limit
		spooled.mu.Unlock()
		server := new(buckettest.Server)
		data := serveNoise(t, server, 5<<20+17)
		l, err := List(t.Context(), buckettest.URL+"/run", "")
		if err != nil {
			t.Fatal(err)
		}
		var readers sync.WaitGroup
		for seed := range uint64(3) {
			readers.Go(func() {
				random, o := rand.New(rand.NewPCG(seed, 1)), l.Files[0].(*object)
				for range 60 {
					offset, got := random.IntN(len(data)+100), make([]byte, 1+random.IntN(1<<random.IntN(21)))
					o.Prefetch(random.Int64N(6<<20), random.Int64N(1<<16))
					want := data[min(offset, len(data)):min(offset+len(got), len(data))]
					if n, err := o.ReadAt(got, int64(offset)); !bytes.Equal(got[:n], want) || (err == nil) != (n == len(got)) {
						t.Errorf("%d bytes at %d: got %d, %v", len(got), offset, n, err)
					}
				}
			})
		}
		readers.Wait()
		if again := server.ObjectBytes.Load() > int64(len(data)); again != (limit < int64(len(data))) {
			t.Errorf("with room for %d bytes it fetched %d of %d", limit, server.ObjectBytes.Load(), len(data))
		}
		spooled.mu.Lock()
		spooled.limit = usual
		spooled.mu.Unlock()
	}
}

func TestRetries(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"busy":    func(w http.ResponseWriter, r *http.Request) { buckettest.Refuse(w, r, 503, "SlowDown") },
		"hang-up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"cut": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, "<ListBucketResult>")
		},
	} {
		var seen sync.Map
		data := serveNoise(t, &buckettest.Server{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
			_, again := seen.LoadOrStore(r.URL.String()+r.Header.Get("Range"), true)
			if !again {
				fail(w, r)
			}
			return !again
		}}, 300_000)
		if got, err := readAll(t.Context(), buckettest.URL+"/run", func() {}); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s: got %d of %d bytes, %v", name, len(got), len(data), err)
		}
	}
}

func TestGivesUpOnSilence(t *testing.T) {
	defer func(usual time.Duration) { longestSilence = usual }(longestSilence)
	longestSilence = 30 * time.Millisecond
	for _, begins := range []bool{false, true} {
		serveNoise(t, &buckettest.Server{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
			if begins {
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
			return true
		}}, 10)
		if _, err := List(t.Context(), buckettest.URL, ""); !errors.Is(err, errSilent) {
			t.Errorf("got %v", err)
		}
	}
}

func TestCancelEndsARead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	serveNoise(t, &buckettest.Server{Intercept: func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Range") != "" {
			cancel()
			<-r.Context().Done()
		}
		return false
	}}, 10)
	if _, err := readAll(ctx, buckettest.URL+"/run", func() {}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	refuse := func(status int, code string) func(http.ResponseWriter, *http.Request) bool {
		return func(w http.ResponseWriter, r *http.Request) bool { buckettest.Refuse(w, r, status, code); return true }
	}
	for want, c := range map[string]struct {
		url       string
		env       []string
		intercept func(http.ResponseWriter, *http.Request) bool
		change    func(path string)
	}{
		`no bucket "other"`:       {url: "s3://other/run"},
		"ru does not exist":       {url: buckettest.URL + "/ru"},
		"a bucket's name":         {url: "s3://test-id:test-secret@captures/run"},
		"just a server":           {env: []string{"AWS_ENDPOINT_URL_S3", "http://test-id:test-secret@127.0.0.1"}},
		"set both":                {env: []string{"AWS_ACCESS_KEY_ID", ""}},
		`profile "lab" gives no`:  {env: []string{"AWS_ACCESS_KEY_ID", "", "AWS_SECRET_ACCESS_KEY", "", "AWS_PROFILE", "lab"}},
		"wants a key":             {env: []string{"AWS_ACCESS_KEY_ID", "", "AWS_SECRET_ACCESS_KEY", ""}, intercept: refuse(403, "AccessDenied")},
		"refuses the key":         {intercept: refuse(403, "SignatureDoesNotMatch")},
		"answers InternalError":   {intercept: refuse(500, "InternalError")},
		"answers status 400":      {intercept: refuse(400, "test-id")},
		"not that of an S3":       {intercept: func(w http.ResponseWriter, _ *http.Request) bool { fmt.Fprint(w, "<html><p>"); return true }},
		"does not send the range": {intercept: func(_ http.ResponseWriter, r *http.Request) bool { r.Header.Del("Range"); return false }},
		"a.parquet vanished":      {change: func(path string) { _ = os.Remove(path) }},
		"a.parquet was replaced":  {change: func(path string) { _ = os.Truncate(path, 400_000) }},
	} {
		t.Run(want, func(t *testing.T) {
			server := &buckettest.Server{Intercept: c.intercept}
			serveNoise(t, server, 300_000)
			for pair := range slices.Chunk(c.env, 2) {
				t.Setenv(pair[0], pair[1])
			}
			_, err := readAll(t.Context(), cmp.Or(c.url, buckettest.URL+"/run"), func() {
				if c.change != nil {
					c.change(filepath.Join(server.Dir, "run/a.parquet"))
				}
			})
			// A reader passes over a local file that has been deleted.
			if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "test-") || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestProfileAndCertificate(t *testing.T) {
	var signature atomic.Value
	server := &buckettest.Server{Intercept: func(_ http.ResponseWriter, r *http.Request) bool {
		signature.Store(r.Header.Get("Authorization"))
		return false
	}}
	serveNoise(t, server, 10)
	secure, dir := httptest.NewUnstartedServer(server), t.TempDir()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	t.Setenv("AWS_CONFIG_FILE", write(t, dir+"/config", []byte("\ufeff[profile lab]\r\nregion = north-1 \r\nendpoint_url = "+secure.URL+"/\r\n")))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", write(t, dir+"/keys", []byte("[lab]\r\naws_access_key_id = lab-id\r\naws_secret_access_key = s\r\n")))
	t.Setenv("AWS_PROFILE", "lab")
	// Only once the profile is known to name this server may the other settings go.
	if got := profileSetting("endpoint_url"); got != secure.URL+"/" {
		t.Fatalf("the profile's endpoint is %q", got)
	}
	for _, name := range []string{"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		t.Setenv(name, "")
	}
	if _, err := List(t.Context(), buckettest.URL, ""); !strings.Contains(fmt.Sprint(err), "AWS_CA_BUNDLE") {
		t.Errorf("without the certificate: %v", err)
	}
	t.Setenv("AWS_CA_BUNDLE", write(t, dir+"/ca", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	_, err := List(t.Context(), buckettest.URL, "")
	if got := fmt.Sprint(signature.Load()); err != nil || !strings.Contains(got, "lab-id/") || !strings.Contains(got, "/north-1/") {
		t.Errorf("signed as %s: %v", got, err)
	}
}

func FuzzURL(f *testing.F) {
	f.Add("captures/run/")
	f.Add("id:secret@host/run")
	f.Fuzz(func(t *testing.T, text string) {
		if bucket, key, err := parseURL(scheme + text); err == nil && (!strings.HasPrefix(text, bucket) || !strings.Contains(text, key) || strings.ContainsAny(bucket, "/:@")) {
			t.Errorf("bucket %q and key %q", bucket, key)
		}
		if u, err := parseEndpoint(text); err == nil && (u.User != nil || u.Host == "") {
			t.Errorf("endpoint %v", u)
		}
	})
}
