package bucket

import (
	"context"
	"crypto/tls"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/minio/minio-go/v7"
)

// A store is the bucket behind one listing.
type store struct {
	client *minio.Client
	signed bool
	bucket string
	// requests has a token for each that is under way.
	requests chan struct{}
	// ctx ends with the first failure, as its cause.
	ctx  context.Context
	fail context.CancelCauseFunc
}

func (s *store) path(key string) string { return scheme + s.bucket + "/" + key }

var (
	errNoRanges = errors.New("it does not send the range that was asked for")
	errNotS3    = errors.New("its answer is not that of an S3 server")
)

// fetch puts a range of an object into the spool.
func (s *store) fetch(o *object, start, end int64) (place, error) {
	s.requests <- struct{}{}
	defer func() { <-s.requests }()
	var options minio.GetObjectOptions
	if err := options.SetRange(start, end-1); err != nil {
		return place{}, err
	}
	// Marks and unfinished files only grow, so a later upload of one begins with the same bytes.
	if o.etag != "" && strings.HasSuffix(o.key, ".parquet") {
		options.Set("If-Match", `"`+o.etag+`"`)
	}
	body, _, header, err := minio.Core{Client: s.client}.GetObject(s.ctx, s.bucket, o.key, options)
	if err != nil {
		return place{}, s.explain(o.key, err)
	}
	defer body.Close()
	if start > 0 && !strings.HasPrefix(header.Get("Content-Range"), fmt.Sprintf("bytes %d-", start)) {
		return place{}, s.explain(o.key, errNoRanges)
	}
	data := newBuffer(end - start)
	defer data.Close()
	if _, err := io.CopyN(data, body, end-start); err != nil {
		return place{}, s.explain(o.key, errNoRanges)
	}
	return spooled.add(data.Bytes())
}

// explain says what went wrong with a request, and what to do.
func (s *store) explain(key string, err error) error {
	server, answer := s.client.EndpointURL().String(), minio.ToErrorResponse(err)
	code := fmt.Sprint("status ", answer.StatusCode)
	if isWord, _ := regexp.MatchString(`^[A-Z][a-z][A-Za-z]{2,40}$`, answer.Code); isWord {
		code = answer.Code
	}
	isRegion, _ := regexp.MatchString(`^[a-z0-9-]{2,30}$`, answer.Region)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch status := answer.StatusCode; {
	case code == minio.NoSuchBucket:
		return fmt.Errorf("%s has no bucket %q: check its name, and AWS_ENDPOINT_URL", server, s.bucket)
	case code == minio.NoSuchKey:
		return fmt.Errorf("%s vanished while it was being read: run the command again", s.path(key))
	case status == http.StatusPreconditionFailed || status == http.StatusRequestedRangeNotSatisfiable:
		return fmt.Errorf("%s was replaced while it was being read: run the command again", s.path(key))
	case isRegion && (status == http.StatusMovedPermanently || code == minio.AuthorizationHeaderMalformed):
		return fmt.Errorf("the bucket %q is in another region: set AWS_REGION=%s", s.bucket, answer.Region)
	case code == "RequestTimeTooSkewed":
		return fmt.Errorf("%s refuses requests from a clock that is so far from its own: set this machine's clock", server)
	case code == "InvalidObjectState":
		return fmt.Errorf("%s is archived: restore it first", s.path(key))
	case (status == http.StatusForbidden || status == http.StatusUnauthorized) && !s.signed:
		return fmt.Errorf("%s wants a key for %s: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", server, s.path(key))
	case status == http.StatusForbidden || status == http.StatusUnauthorized || code == "ExpiredToken":
		return fmt.Errorf("%s refuses the key for %s (%s): check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and that the key may list and get objects", server, s.path(key), code)
	case status != 0:
		return fmt.Errorf("%s answers %s for %s: check the server, AWS_ENDPOINT_URL and AWS_REGION", server, code, s.path(key))
	case untrusted:
		return fmt.Errorf("cannot trust %s: %w: name its authority's certificate in AWS_CA_BUNDLE", server, err)
	case isMalformed(err):
		err = errNotS3
	}
	return fmt.Errorf("cannot read %s from %s: %w: check the server, and AWS_ENDPOINT_URL", s.path(key), server, err)
}

func isMalformed(err error) bool {
	_, notXML := errors.AsType[*xml.SyntaxError](err)
	_, otherXML := errors.AsType[xml.UnmarshalError](err)
	return notXML || otherXML
}
