package shedlock

import (
	"context"
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/internal/runs"
)

// Probe implements [runs.Recorder]. Only a write shows that a table can be had.
func (r *recorder) Probe(ctx context.Context) error {
	version, err := r.Handovers(ctx)
	if err == nil && version == 0 {
		err = r.AnnounceHandover(ctx)
	}
	r.warnIfUnsupported(ctx, err)
	return err
}

// Handovers implements [runs.Recorder].
func (r *recorder) Handovers(ctx context.Context) (int64, error) {
	record, err := r.read(ctx, runs.HandoverRecord)
	return record.Version, err
}

// AnnounceHandover implements [runs.Recorder]. If the swap is refused, another
// node has announced one since the read, which serves as well.
func (r *recorder) AnnounceHandover(ctx context.Context) error {
	record, err := r.read(ctx, runs.HandoverRecord)
	if err == nil {
		record.Data = fmt.Sprintf(`{"v":1,"by":%q}`, newOwner())
		_, err = r.swap(ctx, record)
	}
	return err
}

// Nodes implements [runs.Recorder].
func (r *recorder) Nodes(ctx context.Context) (runs.Nodes, error) {
	record, err := r.read(ctx, runs.NodesRecord)
	return runs.DecodeNodes(record.Data, r.now()), err
}

// Join implements [runs.Recorder].
func (r *recorder) Join(ctx context.Context, self runs.Node, d time.Duration) error {
	backoff := retry.Backoff{First: 2 * time.Millisecond, Max: 250 * time.Millisecond}
	for {
		record, err := r.read(ctx, runs.NodesRecord)
		if err != nil {
			return err
		}
		self.Until = r.now().Add(d)
		record.Data = runs.DecodeNodes(record.Data, r.now()).With(self).Encode()
		if swapped, err := r.swap(ctx, record); swapped || err != nil {
			return err
		}
		if err := retry.Sleep(ctx, backoff.Next()); err != nil {
			return err
		}
	}
}
