// Package buckettest serves a folder on loopback as a bucket, with just the requests that reading needs.
// It checks no signature: .ci/test-kubernetes has a real server for that.
package buckettest

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// URL names the one bucket.
const URL = "s3://captures"

// A Server is the bucket's handler. Set its fields before it serves.
type Server struct {
	Dir string
	// Delay is added to each request.
	Delay time.Duration
	// PageSize is the most entries in a page of a list, 1000 unless set.
	PageSize int
	// Intercept, if set, may answer a request in the server's place, and then returns true.
	Intercept func(http.ResponseWriter, *http.Request) bool

	Requests, ListBytes, ObjectBytes atomic.Int64
}

// Settings returns an environment that leads to this endpoint alone, and has no other credentials looked for.
func Settings(endpoint string) map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL_S3": endpoint, "AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "test-id", "AWS_SECRET_ACCESS_KEY": "test-secret",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", "AWS_CA_BUNDLE": "",
		"AWS_WEB_IDENTITY_TOKEN_FILE": "", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "", "AWS_CONTAINER_CREDENTIALS_FULL_URI": "",
	}
}

// Start serves until the test ends, and sets its environment.
func (s *Server) Start(t testing.TB) *Server {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	for name, value := range Settings(server.URL) {
		t.Setenv(name, value)
	}
	return s
}

// Refuse answers with an S3 error. Like some servers, it repeats what it was sent.
func Refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, r.Header.Get("Authorization"))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Requests.Add(1)
	time.Sleep(s.Delay)
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	switch {
	case s.Intercept != nil && s.Intercept(w, r):
	case "s3://"+bucket != URL:
		Refuse(w, r, http.StatusNotFound, "NoSuchBucket")
	case key == "":
		s.list(w, r.FormValue("prefix"), r.FormValue("continuation-token"))
	default:
		s.get(w, r, key)
	}
}

func etag(info fs.FileInfo) string {
	return fmt.Sprintf(`"%032x"`, info.ModTime().UnixNano()+info.Size())
}

func (s *Server) get(w http.ResponseWriter, r *http.Request, key string) {
	file, err := os.Open(filepath.Join(s.Dir, key))
	if err != nil {
		Refuse(w, r, http.StatusNotFound, "NoSuchKey")
		return
	}
	defer file.Close()
	info, _ := file.Stat()
	w.Header().Set("ETag", etag(info))
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(counting{w, &s.ObjectBytes}, r, "", info.ModTime(), file)
}

type counting struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (c counting) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(c.ResponseWriter, r)
	c.bytes.Add(n)
	return n, err
}

func (s *Server) list(w http.ResponseWriter, prefix, after string) {
	type object struct {
		Key, LastModified, ETag, StorageClass string
		Size                                  int64
	}
	type folder struct{ Prefix string }
	var page struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		IsTruncated           bool
		NextContinuationToken string `xml:",omitempty"`
		Contents              []object
		CommonPrefixes        []folder
	}
	dir, _ := path.Split(prefix)
	entries, _ := os.ReadDir(filepath.Join(s.Dir, dir))
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(dir+e.Name(), prefix) || e.Name() <= after })
	if size := cmp.Or(s.PageSize, 1000); len(entries) > size {
		entries, page.IsTruncated, page.NextContinuationToken = entries[:size], true, entries[size-1].Name()
	}
	for _, entry := range entries {
		if entry.IsDir() {
			page.CommonPrefixes = append(page.CommonPrefixes, folder{dir + entry.Name() + "/"})
		} else if info, err := entry.Info(); err == nil {
			page.Contents = append(page.Contents, object{dir + entry.Name(), info.ModTime().UTC().Format(time.RFC3339Nano), etag(info), "STANDARD", info.Size()})
		}
	}
	text, _ := xml.Marshal(page)
	s.ListBytes.Add(int64(len(text)))
	_, _ = w.Write(text)
}
