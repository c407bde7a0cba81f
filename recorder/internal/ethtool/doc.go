// Package ethtool reads the statistics that `ethtool -S` shows for a port's
// network interface.
//
// The kernel gives values by position, and positions move when queues or PFC
// priorities are changed. So the names are checked again as values are read.
package ethtool
