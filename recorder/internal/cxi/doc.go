// Package cxi finds HPE Slingshot NICs in class/cxi, and reads their telemetry
// files, each of which holds a value with the driver's time for it.
package cxi
