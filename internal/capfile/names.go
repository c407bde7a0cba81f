package capfile

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/schema"
)

const (
	finishedSuffix   = ".parquet"
	unfinishedSuffix = ".inprogress"
	timeLayout       = "20060102T150405Z"
	marksSuffix      = ".jsonl"
)

// Name returns the name of a finished file whose rows begin at startNs.
func Name(recording *schema.Recording, startNs int64, number int) string {
	return fmt.Sprintf("%s%s-%s-%06d%s", HostPrefix(recording.Host),
		time.Unix(0, startNs).UTC().Format(timeLayout), safe(recording.ID), number, finishedSuffix)
}

// A NamedFile is a path, and what its name claims.
type NamedFile struct {
	Path string
	// StartNs is cut to the second.
	StartNs int64
	Number  int
}

// ParseName undoes [Name], also for an unfinished file. The files of one recording have one stem.
func ParseName(path string) (file NamedFile, stem string, ok bool) {
	name, ok := strings.CutSuffix(filepath.Base(FinishedPath(path)), finishedSuffix)
	zone, dash := strings.LastIndex(name, "Z-"), strings.LastIndexByte(name, '-')
	if !ok || zone < len(timeLayout) || dash <= zone+1 {
		return file, "", false
	}
	at := zone + 1 - len(timeLayout)
	start, timeErr := time.Parse(timeLayout, name[at:zone+1])
	number, err := strconv.Atoi(name[dash+1:])
	return NamedFile{path, start.UnixNano(), number}, name[:at] + name[zone+1:dash], timeErr == nil && err == nil
}

// HostPrefix returns how the names of a host's finished files begin. Another host's may begin so too.
func HostPrefix(host string) string { return safe(host) + "-" }

// MarksPrefix is how the names of all marks files begin.
const MarksPrefix = "_marks-"

// MarksName returns the name of a host's marks file.
func MarksName(host string) string { return MarksPrefix + safe(host) + marksSuffix }

// safe keeps a name inside its folder, and clear of what Spark refuses or skips.
func safe(name string) string {
	const most = 64
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, name)
	if name == "" || strings.ContainsAny(name[:1], "._-") {
		name = "x" + name
	}
	return name[:min(len(name), most)]
}

// UnfinishedPath returns where a file lies until it is finished. A tag
// tells apart several for one finished path.
func UnfinishedPath(finished, tag string) string {
	dir, name := filepath.Split(finished)
	if tag != "" {
		tag = "~" + tag
	}
	return dir + "." + strings.TrimSuffix(name, finishedSuffix) + tag + unfinishedSuffix
}

// FinishedPath undoes UnfinishedPath, and leaves other paths as they are.
func FinishedPath(path string) string {
	if !IsUnfinished(path) {
		return path
	}
	dir, name := filepath.Split(path)
	stem, _, _ := strings.Cut(strings.TrimSuffix(name[1:], unfinishedSuffix), "~")
	return dir + stem + finishedSuffix
}

// IsUnfinished reports whether the name is that of a file being written.
func IsUnfinished(path string) bool {
	name := filepath.Base(path)
	return strings.HasPrefix(name, ".") && !strings.HasPrefix(name, "._") && strings.HasSuffix(name, unfinishedSuffix)
}

// IsFinished reports whether the name is that of a Parquet file that readers should open.
func IsFinished(path string) bool {
	name := filepath.Base(path)
	return strings.HasSuffix(name, finishedSuffix) && !strings.HasPrefix(name, ".")
}

// IsMarks reports whether the name is that of a marks file.
func IsMarks(path string) bool {
	name := filepath.Base(path)
	return strings.HasPrefix(name, MarksPrefix) && strings.HasSuffix(name, marksSuffix)
}
