package session

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/rdmarec/rdmarec/cmd/internal/nowait"
)

// Terminal returns a display that prints through printLine, which writes to
// standard error. If that is a terminal, it keeps the live line below. Neither
// a full pipe nor a terminal stopped with Ctrl-S holds up the recording.
func Terminal(printLine func(string)) Display {
	if !term.IsTerminal(unix.Stderr) || os.Getenv("TERM") == "dumb" {
		lines := nowait.NewPrinter(printLine)
		return Display{Print: lines.Print, flush: lines.Flush}
	}
	var mu sync.Mutex
	shown := false
	replace := func(line string) {
		if !inForeground() {
			return
		}
		// A line that wraps cannot be replaced.
		if width, _, _ := term.GetSize(unix.Stderr); width > 0 && len(line) >= width {
			line = line[:width-1]
		}
		if shown || line != "" {
			os.Stderr.WriteString("\r\x1b[K" + line)
		}
		shown = line != ""
	}
	lines := nowait.NewPrinter(func(line string) {
		mu.Lock()
		defer mu.Unlock()
		replace("")
		printLine(line)
	})
	return Display{
		Print: lines.Print, flush: lines.Flush,
		Live: func(line string) {
			mu.Lock()
			defer mu.Unlock()
			replace(line)
		},
	}
}

// inForeground is false for a background job, whose line would overwrite the prompt.
func inForeground() bool {
	group, err := unix.IoctlGetUint32(unix.Stderr, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}
