// Package netdev reads the link statistics that every Linux network interface
// has, by RTM_GETSTATS.
package netdev
