// Package catalog knows what counters mean: their kinds, units and widths, the
// names of numbered items, and how the portable counters follow from them.
//
// All that it knows of drivers is in the text files under tables/, which are
// parsed on first use. A user's own file lies over them.
package catalog
