package publish

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, strings.Repeat("n", 255))
	want := func(contents string, files int) {
		t.Helper()
		got, _ := os.ReadFile(path)
		if entries, _ := os.ReadDir(dir); string(got) != contents || len(entries) != files {
			t.Errorf("got %q among %d files, want %q among %d", got, len(entries), contents, files)
		}
	}
	if err := os.WriteFile(path, []byte("old"), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, failure := range []error{errors.New("no more"), nil} {
		want("old", 1)
		err := File(path, func(f *os.File) error {
			_, err := f.WriteString("new")
			if want("old", 2); !IsDraftOf(filepath.Base(f.Name()), path) {
				t.Errorf("%s is not known as a draft", f.Name())
			}
			return errors.Join(err, failure)
		})
		if !errors.Is(err, failure) {
			t.Errorf("got %v, want %v", err, failure)
		}
	}
	want("new", 1)
}

func TestAnErrorNamesTheFileAndNotItsDraft(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "out.csv")
	if err := File(path, nil); !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "cannot write "+path+": ") {
		t.Errorf("got %v", err)
	}
}
