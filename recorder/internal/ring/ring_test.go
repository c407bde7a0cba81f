package ring

import (
	"math/rand/v2"
	"runtime"
	"testing"
)

// Every word of slot n holds a mix of n and its place, so a slot that is lost,
// repeated or torn shows as a wrong word.
func word(n, place int) uint64 { return uint64(n)*0x9e3779b97f4a7c15 + uint64(place) }

func TestStress(t *testing.T) {
	const slots = 30_000
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		size, words := 1+random.IntN(1<<(2*seed)), 1+random.IntN(20)
		r := New(make([]uint64, size*words), words)
		go produce(r, slots, rand.New(rand.NewPCG(seed, 1)))

		for n := 0; n < slots; {
			ready := r.Len()
			if ready > size {
				t.Fatalf("seed %d: %d slots are ready in a ring of %d", seed, ready, size)
			}
			take := random.IntN(ready + 1)
			for i := range take {
				for place, got := range r.Peek(i) {
					if got != word(n+i, place) {
						t.Fatalf("seed %d: word %d of slot %d is wrong", seed, place, n+i)
					}
				}
			}
			r.Pop(take)
			if n += take; take == 0 {
				runtime.Gosched()
			}
		}
		if r.Len() != 0 {
			t.Errorf("seed %d: %d slots too many", seed, r.Len())
		}
	}
}

func produce(r *Ring, slots int, random *rand.Rand) {
	for n := 0; n < slots; {
		slot := r.Vacant()
		if slot == nil {
			runtime.Gosched()
			continue
		}
		for place := range slot {
			slot[place] = word(n, place)
			if random.IntN(200) == 0 {
				runtime.Gosched()
			}
		}
		r.Push()
		n++
	}
}

func TestFullRingHasNoVacantSlot(t *testing.T) {
	r := New(make([]uint64, 7), 2)
	for range 3 {
		r.Push()
	}
	if r.Vacant() != nil {
		t.Error("a fourth slot was found in room for three")
	}
	if r.Pop(1); len(r.Vacant()) != 2 {
		t.Error("a popped slot did not become vacant")
	}
}
