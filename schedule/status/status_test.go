package status_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
	"github.com/shedlock-go/shedlock/schedule/status"
)

func nothing(context.Context) error { return nil }

// serve runs the jobs until the test ends, and returns their page.
func serve(t *testing.T, store shedlock.Provider, jobs ...schedule.Job) http.Handler {
	quiet := slog.New(slog.DiscardHandler)
	exec := shedlock.New(store, shedlock.WithLogger(quiet))
	s := schedule.New(exec, schedule.WithLogger(quiet), schedule.WithGrace(0))
	for _, j := range jobs {
		if err := s.Add(j); err != nil {
			t.Fatal(err)
		}
	}
	h, stopped := status.Handler(s, exec), make(chan error)
	go func() { stopped <- s.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return h
}

func request(h http.Handler, method, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return w
}

func wantCounts(t *testing.T, h http.Handler, target string, want map[string]int) {
	t.Helper()
	body := request(h, http.MethodGet, target).Body.String()
	for text, n := range want {
		if got := strings.Count(body, text); got != n {
			t.Errorf("%s has %q %d times, want %d", target, text, got, n)
		}
	}
}

func TestPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		for name, owner := range map[string]string{"foreign": `"><script>owner`, "paused": "host:pause"} {
			if _, err := store.Acquire(t.Context(), shedlock.Claim{Name: name, Owner: owner, For: time.Hour}); err != nil {
				t.Fatal(err)
			}
		}
		h := serve(t, store,
			schedule.Job{Name: "<script>alert(1)</script>", FixedRate: time.Second, Task: nothing},
			schedule.Job{Name: "foreign", Cron: "* * * * *", Task: nothing},
			schedule.Job{Name: "paused", Cron: "@daily", Task: nothing},
			schedule.Job{Name: "fails", FixedRate: time.Minute, Local: true, Task: func(context.Context) error {
				return errors.New("curl https://user:secret@localhost")
			}},
			schedule.Job{Name: "slow", FixedRate: 20 * time.Second, Task: func(context.Context) error {
				time.Sleep(25 * time.Second)
				return nil
			}},
		)
		time.Sleep(70500 * time.Millisecond)
		wantCounts(t, h, "/", map[string]int{
			"<script": 0, "secret": 0, "curl": 0, "http:": 0, "https:": 0,
			"&lt;script&gt;alert(1)&lt;/script&gt;": 1,
			"&lt;script&gt;owner<small>58m50s left": 1,
			"paused<small>58m50s left":              1,
			"2000-01-02 00:00:00<small>in 23h58m":   1,
			"runs on every node":                    1,
			"1 running":                             1,
			": ran (0s)":                            24,
			"00:00:46: ran":                         0,
			"00:01:10: ran":                         1,
			"00:01:00: failed":                      1,
			"00:01:00: skipped: still running":      1,
			"00:00:40: missed by every node":        1,
		})
	})
}

type silentStore struct{ *memory.Provider }

func (silentStore) Inspect(ctx context.Context, _ string) (shedlock.Record, error) {
	<-ctx.Done()
	return shedlock.Record{}, errors.New("redis://:secret@localhost")
}

func TestManyJobsOnASilentStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var jobs []schedule.Job
		for i := range 250 {
			jobs = append(jobs, schedule.Job{Name: fmt.Sprintf("job-%03d", i), Cron: "@daily", Task: nothing})
		}
		h, began := serve(t, silentStore{memory.New()}, jobs...), time.Now()
		wantCounts(t, h, "/?page=x", map[string]int{"job-000": 1, "unknown<": 100, "secret": 0, "?page=2": 1, "Previous": 0})
		if took := time.Since(began); took > 2*time.Second {
			t.Errorf("the page took %v", took)
		}
		wantCounts(t, h, "/?page=99", map[string]int{"job-": 50, "job-249": 1, "?page=2": 1, ">Next<": 0})
	})
}

func TestReadOnly(t *testing.T) {
	h := serve(t, memory.New())
	for method, want := range map[string]int{http.MethodGet: http.StatusOK, http.MethodPost: http.StatusMethodNotAllowed} {
		if got := request(h, method, "/").Code; got != want {
			t.Errorf("%s gave %d, want %d", method, got, want)
		}
	}
}

func ExampleHandler() {
	exec := shedlock.New(memory.New())
	s := schedule.New(exec)

	mux := http.NewServeMux()
	mux.Handle("/jobs", status.Handler(s, exec))

	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/jobs", nil))
	fmt.Println(w.Code, w.Header().Get("Content-Type"))
	// Output: 200 text/html; charset=utf-8
}
