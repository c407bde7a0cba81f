//go:build !linux

package sink

import (
	"os"

	"github.com/rdmarec/rdmarec/internal/capfile"
)

func claim(file) capfile.Owner { return capfile.Owner{} }

func writerOf(string, capfile.Owner) writerState { return writerUnknown }

func markRunning(string, string) *os.File { return nil }

func isRunning(string, string) bool { return false }
