// Package version tells which build of rdmarec is running.
package version

import "runtime/debug"

const module = "github.com/rdmarec/rdmarec"

// stamp is set by the Makefile, through the linker.
var stamp string

// String returns the module's version, which for an untagged build ends in the commit.
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
