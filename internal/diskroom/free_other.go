//go:build !linux

package diskroom

func freeBytes(string) (bytes int64, known bool) { return 0, false }
