package capfile

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/bitpack"
)

// Both of the writer's encoders, at every width, in stretches that start and end anywhere in a block.
func TestStretchesOfDeltas(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for round := range 650 {
		values := make([]int64, 1+rng.IntN(900))
		for i := 1; i < len(values); i++ {
			if values[i] = values[i-1]; i/50%3 > 0 {
				values[i] += int64(rng.Uint64() >> (round % 65))
			}
		}
		for _, encoded := range [][]byte{appendByteDeltas(nil, values), must(deltaEncoding.EncodeInt64(nil, values))} {
			var r deltaReader
			must(0, r.start(slices.Grow(encoded, bitpack.PaddingInt64), len(values)))
			for row := rng.IntN(200); row < len(values); {
				got := make([]int64, min(1+rng.IntN(300), len(values)-row))
				if err := r.read(got, row, values[row]); err != nil || !slices.Equal(got, values[row:][:len(got)]) {
					t.Fatalf("round %d: %d values from row %d differ: %v", round, len(got), row, err)
				}
				row += len(got) + rng.IntN(2)*rng.IntN(300)
			}
		}
	}
}

func FuzzHintsAndDeltas(f *testing.F) {
	f.Add([]byte(`{"runs":"AAAA","streams":[{"id":1,"interval_ns":5,"usual_read_ns":2,"reads":1}]}`), appendByteDeltas(nil, make([]int64, 300)))
	f.Fuzz(func(_ *testing.T, text, page []byte) {
		d := Decoder{update: text}
		_ = d.Paces(func(int, int64, int64) {})
		_ = applyHints(make([]Run, 2), d.head.Hints)
		_, _ = d.Facts()
		if r := new(deltaReader); r.start(slices.Grow(page, bitpack.PaddingInt64), 300) == nil {
			_ = r.read(make([]int64, 150), 140, 0)
		}
	})
}
