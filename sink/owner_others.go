//go:build !linux

package sink

import "github.com/rdmarec/rdmarec/internal/capfile"

func claim(file) capfile.Owner { return capfile.Owner{} }

func writerOf(string, capfile.Owner) writerState { return writerUnknown }
