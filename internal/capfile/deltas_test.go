package capfile

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// The decoder is parquet-go's.
func TestByteDeltasDecodeToTheirValues(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	dirty := make([]byte, 4096)
	for range 3000 {
		values, step, bits := make([]int64, 1+rng.IntN(400)), rng.Int64N(1e7), rng.IntN(65)
		for i := range values {
			values[i] = int64(i)*step + int64(rng.Uint64()>>(64-bits))
		}
		encoded := appendByteDeltas(nil, values)
		if got, err := decodeDeltas(nil, append(encoded, make([]byte, 64)...)[:len(encoded)], len(values)); err != nil || !slices.Equal(got, values) {
			t.Fatalf("%d values of %d bits come back otherwise: %v", len(values), bits, err)
		}
		if dirty = appendByteDeltas(dirty[:0], values); !slices.Equal(dirty, encoded) {
			t.Fatal("the bytes depend on what the buffer held")
		}
	}
}
