package diskroom

import (
	"math"
	"testing"
)

func TestWhatIsLeft(t *testing.T) {
	const gib = 1 << 30
	for name, c := range map[string]struct{ atStart, asked, now, want int64 }{
		"a small disk":            {4000, 0, 4000, 2000},
		"a large disk":            {50 * gib, 0, 50 * gib, 40 * gib},
		"the job has taken some":  {4000, 0, 2500, 500},
		"the job has taken more":  {4000, 0, 100, 0},
		"less is asked for":       {4000, 1000, 4000, 2000},
		"more is asked for":       {4000, 3000, 4000, 3000},
		"more than the disk even": {4000, 9000, 4000, 4000},
	} {
		free := c.atStart
		room := New(func() (int64, bool) { return free, true })
		room.Allow(c.asked)
		if free = c.now; room.Left() != c.want {
			t.Errorf("%s: %d bytes are left, want %d", name, room.Left(), c.want)
		}
	}
	if left := Of(t.TempDir() + "/missing").Left(); left != math.MaxInt64 {
		t.Errorf("a disk of unknown size has %d bytes left", left)
	}
}
