//go:build !linux

package main

func addressSpaceLeft() (bytes int64, limited bool) { return 0, false }
