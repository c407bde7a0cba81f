package bucket

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/rdmarec/rdmarec/internal/storage"
	"github.com/rdmarec/rdmarec/internal/usage"
)

const scheme = "s3://"

// IsURL reports whether a path is of the form s3://BUCKET/PREFIX.
func IsURL(path string) bool { return strings.EqualFold(path[:min(len(path), len(scheme))], scheme) }

func parseURL(text string) (bucket, key string, err error) {
	rest := text[len(scheme):]
	bucket, key, _ = strings.Cut(rest, "/")
	// The text is not repeated, as someone may have put a key before the bucket.
	if s3utils.CheckValidBucketName(bucket) != nil || strings.Contains(bucket, ":") {
		return "", "", usage.Errorf("%s must be followed by a bucket's name, as in s3://BUCKET/PREFIX: the server goes into AWS_ENDPOINT_URL, and the key into AWS_ACCESS_KEY_ID", scheme)
	}
	return bucket, strings.Trim(key, "/"), nil
}

// A Listing is what a URL names.
type Listing struct {
	// Files are those under a prefix, at any depth but in hidden folders; or those beside the file Named.
	Files []storage.Remote
	Named storage.Remote
}

// List takes a URL for a folder, or else for a file. Of the files beside that, it lists those whose names begin with besidePrefix.
// The files can be read until ctx ends.
func List(ctx context.Context, url, besidePrefix string) (Listing, error) {
	bucket, key, err := parseURL(url)
	if err != nil {
		return Listing{}, err
	}
	s := &store{bucket: bucket, requests: make(chan struct{}, mostRequests)}
	if s.client, s.signed, err = connect(); err != nil {
		return Listing{}, err
	}
	s.ctx, s.fail = context.WithCancelCause(ctx)

	l := Listing{Files: s.walk(strings.TrimPrefix(key+"/", "/"))}
	if len(l.Files) == 0 && key != "" {
		named, _ := s.list(key)
		if i := slices.IndexFunc(named, func(f storage.Remote) bool { return f.Path() == s.path(key) }); i >= 0 {
			folder, _ := path.Split(key)
			l.Named = named[i]
			l.Files, _ = s.list(folder + besidePrefix)
		} else {
			s.fail(fmt.Errorf("%s does not exist: name the prefix that a capture was uploaded to, or a file under it", s.path(key)))
		}
	}
	return l, context.Cause(s.ctx)
}

// walk lists a folder's subfolders side by side, since the pages of one list come only one after the other.
func (s *store) walk(folder string) []storage.Remote {
	files, folders := s.list(folder)
	below := make([][]storage.Remote, len(folders))
	var walking sync.WaitGroup
	for i, sub := range folders {
		if name, ok := strings.CutPrefix(sub, folder); ok && name != "" && name[0] != '.' {
			walking.Go(func() { below[i] = s.walk(sub) })
		}
	}
	walking.Wait()
	return append(files, slices.Concat(below...)...)
}

// list returns the files and folders whose keys begin with a prefix, and have no further slash.
func (s *store) list(prefix string) (files []storage.Remote, folders []string) {
	s.requests <- struct{}{}
	defer func() { <-s.requests }()
	for entry := range s.client.ListObjectsIter(s.ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix, FetchOwner: new(false)}) {
		switch {
		case entry.Err != nil:
			s.fail(s.explain(prefix, entry.Err))
		case strings.HasSuffix(entry.Key, "/"):
			folders = append(folders, entry.Key)
		default:
			files = append(files, &object{store: s, key: entry.Key, etag: entry.ETag, version: storage.Version{Size: entry.Size, Modified: entry.LastModified}})
		}
	}
	return files, folders
}
