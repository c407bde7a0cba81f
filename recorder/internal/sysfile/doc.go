// Package sysfile reads sysfs for the sources that take their counters from
// files: the facts of a device, and a set of counter files.
//
// A file that cannot be read costs its own value, never another's.
package sysfile
