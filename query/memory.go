package query

import (
	"context"
	"time"

	"github.com/rdmarec/rdmarec/internal/recent"
	"github.com/rdmarec/rdmarec/schema"
)

// A Memory is a [schema.Writer] that stores nothing, and keeps the last stretch of one recording for queries.
type Memory struct{ writer *recent.Writer }

// NewMemory returns one that keeps at least this much.
func NewMemory(keep time.Duration) *Memory { return &Memory{recent.NewWriter(keep)} }

// Write takes rows.
func (m *Memory) Write(batch *schema.Batch) error { return m.writer.Write(batch) }

// Commit makes the rows so far part of later snapshots. It never waits.
func (m *Memory) Commit(ctx context.Context, progress schema.Progress) error {
	return m.writer.Commit(ctx, progress)
}

// Capture returns a snapshot of what is kept. It may be called from any goroutine.
func (m *Memory) Capture() *Capture { return newCapture(m.writer.Set()) }
