package sysfile

import (
	"math/big"
	"regexp"
	"strconv"
	"testing"
)

func FuzzPlain(f *testing.F) {
	for _, seed := range []string{"0", "007", "18446744073709551615", "18446744073709551616", "184467440737095516150", "", "-1", "+1", "0x10", "1 2", "N/A (no PMA)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		want, err := strconv.ParseUint(content, 10, 64)
		if got, _, ok := Plain([]byte(content)); ok != (err == nil) || ok && got != want {
			t.Errorf("%q gives %d, %t; strconv says %d, %v", content, got, ok, want, err)
		}
	})
}

func FuzzStamped(f *testing.F) {
	for _, seed := range []string{"1234@1700000000.000000042", "0@0.000000000", "1@1700000000.42", "1@9223372035.999999999", "1@9223372036.999999999", "1234", "@.", "1@2@3.000000000"} {
		f.Add(seed)
	}
	form := regexp.MustCompile(`\A(\d+)@(\d+)\.(\d{9})\z`)
	limit := big.NewInt(9223372036e9)
	f.Fuzz(func(t *testing.T, content string) {
		wantValue, wantTime, valid := new(big.Int), new(big.Int), false
		if match := form.FindStringSubmatch(content); match != nil {
			wantValue.SetString(match[1], 10)
			wantTime.SetString(match[2]+match[3], 10)
			valid = wantValue.IsUint64() && wantTime.Cmp(limit) < 0
		}
		value, timeNs, ok := Stamped([]byte(content))
		if ok != valid || ok && (value != wantValue.Uint64() || timeNs != wantTime.Int64()) {
			t.Errorf("%q gives %d at %d, %t; want %d at %d, %t", content, value, timeNs, ok, wantValue, wantTime, valid)
		}
	})
}
