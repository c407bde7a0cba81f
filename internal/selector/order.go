package selector

import "cmp"

// CompareNames puts node2 before node10.
func CompareNames(a, b string) int {
	if a == b {
		return 0
	}
	digits := func(s string) (n int) {
		for n < len(s) && s[n] >= '0' && s[n] <= '9' {
			n++
		}
		return n
	}
	for ; a != "" && b != ""; a, b = a[1:], b[1:] {
		if m, n := digits(a), digits(b); m > 0 && n > 0 && m != n {
			return m - n
		}
		if a[0] != b[0] {
			return cmp.Compare(a[0], b[0])
		}
	}
	return len(a) - len(b)
}
