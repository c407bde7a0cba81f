//go:build !linux

package main

import "errors"

func (*recordOptions) record() error {
	return errors.New("recording needs Linux: on this system rdmarec only reads captures")
}
