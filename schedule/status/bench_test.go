package status_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
	"github.com/shedlock-go/shedlock/schedule/status"
)

func BenchmarkPageOf100000Jobs(b *testing.B) {
	exec := shedlock.New(memory.New())
	s := schedule.New(exec)
	for i := range 100_000 {
		if err := s.Add(schedule.Job{Name: fmt.Sprint("job-", i), Cron: "@daily", Task: nothing}); err != nil {
			b.Fatal(err)
		}
	}
	h := status.Handler(s, exec)
	b.ReportAllocs()
	for b.Loop() {
		if code := request(h, http.MethodGet, "/?page=500").Code; code != http.StatusOK {
			b.Fatal(code)
		}
	}
}
