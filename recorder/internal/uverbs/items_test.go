package uverbs

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rdmarec/rdmarec/internal/usage"
)

var itemLists = map[string]string{
	"7": "[7]", "5, 1-3,2": "[1 2 3 5]", "18446744073709551614-18446744073709551615": "[18446744073709551614 18446744073709551615]",
	"3-1": "", "1,,2": "", "-1": "", "1-": "", "x": "", "0-8191": "", "0-18446744073709551615": "", "0-5000,6000-9999": "",
}

func TestParseItems(t *testing.T) {
	for list, want := range itemLists {
		if items, err := parseItems(list); want == "" && !usage.Is(err) || want != "" && fmt.Sprint(items) != want {
			t.Errorf("%q gives %d items, want %q: %v", list, len(items), want, err)
		}
	}
	if items, _ := parseItems("0-8190,0-8190"); len(items) != 8191 {
		t.Errorf("the longest list gives %d items", len(items))
	}
}

func FuzzItems(f *testing.F) {
	for list := range itemLists {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		if items, err := parseItems(list); err == nil && (len(items) == 0 || len(items) > mostItems || !slices.IsSorted(items)) {
			t.Errorf("%q gives %v", list, items)
		}
	})
}
