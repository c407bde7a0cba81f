package selector

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmarec/rdmarec/internal/lists"
)

var (
	// lastNumber splits a name around its last number, if a range can hold that.
	lastNumber = regexp.MustCompile(`(?s)^(|.*[^0-9])([0-9]{1,15})([^0-9]*)$`)
	special    = regexp.MustCompile(`[][*?\\,! ]`)
)

// HostList writes names as Slurm does, and as [NewHosts] reads them: node[0-3,8],login1.
func HostList(names []string) string {
	names = slices.Compact(slices.SortedFunc(slices.Values(names), CompareNames))
	parts := lists.Map(names, func(name string) [3]string {
		name = special.ReplaceAllString(name, `\$0`)
		if match := lastNumber.FindStringSubmatch(name); match != nil {
			return [3]string(match[1:])
		}
		return [3]string{name}
	})
	families := lists.GroupBy(parts, func(p [3]string) [3]string { return [3]string{p[0], strconv.FormatBool(p[1] == ""), p[2]} })
	return strings.Join(lists.Map(families, func(same [][3]string) string {
		numbers := same[0][1]
		if len(same) > 1 {
			numbers = "[" + ranges(lists.Map(same, func(p [3]string) string { return p[1] })) + "]"
		}
		return same[0][0] + numbers + same[0][2]
	}), ",")
}

// ranges joins numbers that follow each other with the width of the first: 08-10.
func ranges(numbers []string) string {
	var all []string
	for len(numbers) > 0 {
		first, _ := strconv.ParseInt(numbers[0], 10, 64) // it has at most 15 digits
		n := 1
		for n < len(numbers) && numbers[n] == fmt.Sprintf("%0*d", len(numbers[0]), first+int64(n)) {
			n++
		}
		item := numbers[0]
		if n > 1 {
			item += "-" + numbers[n-1]
		}
		all, numbers = append(all, item), numbers[n:]
	}
	return strings.Join(all, ",")
}
