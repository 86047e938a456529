package schedule

import (
	"context"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

// While the store is silent, each tick of each job asks for a review.
func TestAJobHasOneReviewInTheQueue(t *testing.T) {
	s := New(shedlock.New(memory.New()))
	if err := s.Add(Job{Name: "j", FixedRate: time.Second, Task: func(context.Context) error { return nil }}); err != nil {
		t.Fatal(err)
	}
	s.live, s.running, s.reviews.reviewers = t.Context(), true, maxReviewers
	j, by := s.jobs["j"], time.Now()
	s.startReview(j)
	j.watch.by = by
	s.startReview(j)
	s.startReview(j)
	if queue := s.reviews.waiting; len(queue) != 1 || !queue[0].by.Equal(by) {
		t.Errorf("%d reviews wait, the first needed by %v; want one, by %v", len(queue), queue[0].by, by)
	}
}
