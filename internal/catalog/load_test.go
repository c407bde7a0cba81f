package catalog

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/schema"
)

const plainFile = "name,item,kind,bits,unit,refresh\nwait,32,counter,32,us,100ms\n\"depth,max\",16,gauge,,,\n"

func utf16LE(ascii string) string {
	return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00"
}

var sameFiles = map[string]string{
	"plain":       plainFile,
	"BOM, CRLF":   "\ufeff" + strings.ReplaceAll(plainFile, "\n", "\r\n"),
	"CR":          strings.ReplaceAll(plainFile, "\n", "\r"),
	"UTF-16":      utf16LE(plainFile),
	"tabs":        "item\tname\tkind\tbits\tunit\trefresh\n32\twait\tcounter\t32\tus\t100ms\n16\tdepth,max\tgauge",
	"spreadsheet": "sep=;\nOur counters, by name;;;\n;;;\nNAME;Item;Kind;Bits;Unit;Refresh;Notes;\n\nwait;32,0;Counter;32;\xb5s;100 ms;x;\n;;;;\ndepth,max;16;GAUGE;-;n/a;;;\n",
	"typed":       "# ours\nname, item, kind, bits, unit, refresh\nwait , 0x20, counter, 32, us, 0.1s\n# next\n \"depth,max\", 16, gauge\n",
	"joined":      plainFile + plainFile,
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []schema.Series{
		{Counter: "wait", Kind: schema.Counter, Unit: schema.Microseconds, Bits: 32, Overflow: schema.Wraps, RefreshNs: 100e6},
		{Counter: "depth,max", Kind: schema.Gauge, Bits: 64},
	}
	for form, content := range sameFiles {
		c, err := parse([]byte(content))
		if err != nil {
			t.Errorf("%s: %v", form, err)
			continue
		}
		got := []schema.Series{c.Describe("", c.ItemName("", 32)), c.Describe("", c.ItemName("", 16))}
		if diff := cmp.Diff(want, got); diff != "" || !slices.Equal(c.Items(""), []uint64{16, 32}) {
			t.Errorf("%s: items %v\n%s", form, c.Items(""), diff)
		}
	}
}

var badFiles = map[string]string{
	"":                               "no header",
	"wait,32\n":                      "no header",
	"PK\x03\x04\x00":                 "not a text file",
	"title\nname,item\n":             "line 2: no rows",
	"name,bit\na,32":                 `line 1: unknown column "bit"`,
	"name,kind,Kind\na,gauge,gauge":  `line 1: two columns are called "kind"`,
	"title\n\nname,kind\n\na,level":  `line 5: kind "level": write counter or gauge`,
	"name,bits\na,65":                `line 2: bits "65"`,
	"name;item\na;1.000":             `line 2: item "1.000"`,
	"name,item\na,-1":                `line 2: item "-1"`,
	"name,refresh\na,100":            `line 2: refresh "100": write a time`,
	"name,bits\nSwLinkUp,32,32":      "line 2: 3 cells under a header of 2",
	"name,bits\na;32":                "line 2: the row has another separator",
	"name,item\n,3":                  "line 2: the row has no name",
	"name,item\na,3\nb,3":            `line 3: line 2 already calls item 3 "a"`,
	"name,item\na,3\na,4":            `line 3: line 2 says otherwise of "a"`,
	"name,item\na,1\n\"b,2\nc,3\n":   "line 3: a stray quote",
	"name\ncaf\xe9s":                 "save the file as CSV UTF-8",
	"name\n\x1b[31mred":              "line 2: name",
	strings.Repeat("x", 4<<20) + "x": "limit of 4 MiB",
}

func TestBadFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "names.csv")
	if _, err := Load(path); !usage.Is(err) || !strings.Contains(err.Error(), path) {
		t.Errorf("a missing file gives %v", err)
	}
	for content, want := range badFiles {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %s", content, err, want)
		}
	}
}

func TestApply(t *testing.T) {
	c, err := parse([]byte("name,item,kind,bits\nlevel,7,gauge\nlink_downed,,,16\nout_of_buffer,,,64\nhni_tx_paused_0,5"))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range []struct{ recorded, want schema.Series }{
		{schema.Series{Counter: "item_7", Kind: schema.Counter, Bits: 64}, schema.Series{Counter: "level", Kind: schema.Gauge, Bits: 64}},
		{schema.Series{Counter: "link_downed", Bits: 8, Overflow: schema.Sticks}, schema.Series{Counter: "link_downed", Bits: 16, Overflow: schema.Sticks}},
		{schema.Series{Counter: "qp.out_of_buffer", Bits: 32, Overflow: schema.Wraps}, schema.Series{Counter: "qp.out_of_buffer", Bits: 64}},
		{schema.Series{Counter: "item_8", Bits: 64}, schema.Series{Counter: "item_8", Bits: 64}},
	} {
		listed := c.Apply(&s.recorded)
		if diff := cmp.Diff(s.want, s.recorded); diff != "" || listed == (s.want.Counter == "item_8") {
			t.Errorf("listed is %t\n%s", listed, diff)
		}
	}
	if moved, left := c.ItemName(Cassini, 5), c.ItemName(Cassini, 643); moved != "hni_tx_paused_0" || left != "item_643" {
		t.Errorf("after a name has moved, its items are called %s and %s", moved, left)
	}
}

func FuzzParse(f *testing.F) {
	for _, content := range sameFiles {
		f.Add([]byte(content))
	}
	for content := range badFiles {
		f.Add([]byte(content[:min(len(content), 100)]))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		c, err := parse(content)
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("an error of several lines: %q", err)
			}
			return
		}
		for name, e := range c.entries {
			s := c.Describe("", name)
			if name == "" || s.Bits < 1 || s.Bits > 64 || s.RefreshNs < 0 || e.hasItem && c.ItemName("", e.item) != name {
				t.Fatalf("%+v gives %+v", e, s)
			}
		}
	})
}
