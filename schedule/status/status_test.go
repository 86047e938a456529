package status_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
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
	return serveWith(t, store, nil, jobs...)
}

func serveWith(t *testing.T, store shedlock.Provider, options []status.Option, jobs ...schedule.Job) http.Handler {
	quiet := slog.New(slog.DiscardHandler)
	exec := shedlock.New(store, shedlock.WithLogger(quiet))
	s := schedule.New(exec, schedule.WithLogger(quiet), schedule.WithGrace(0))
	for _, j := range jobs {
		if err := s.Add(j); err != nil {
			t.Fatal(err)
		}
	}
	h, stopped := status.Handler(s, exec, options...), make(chan error)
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
			"paused</b><small>58m50s left":          1,
			"2000-01-02 00:00:00<small>in 23h58m":   1,
			"runs on every node":                    1,
			"running, attempt 1, 11s":               1,
			"00:00:50, attempt 1: succeeded":        0,
			"00:00:51, attempt 1: succeeded":        1,
			"00:01:10, attempt 1: succeeded":        1,
			"00:01:00: failed":                      1,
		})
		wantCounts(t, h, "/?job=foreign", map[string]int{"00:01:00: skipped: still running": 1, "slow": 0})
		wantCounts(t, h, "/?job=slow", map[string]int{"00:00:40: missed by every node": 1, ">25s<": 1})
		wantCounts(t, h, "/?job="+url.QueryEscape("<script>alert(1)</script>"), map[string]int{"<script": 0, ": succeeded (0s)": 24, "00:00:46: succeeded": 0})
	})
}

func TestEveryNodeShowsTheClustersRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		job := schedule.Job{Name: "billing", Cron: "@hourly", Retries: 2, AtMostFor: time.Minute, Task: func(ctx context.Context) error {
			if schedule.Attempt(ctx) == 1 {
				<-ctx.Done()
				return nil
			}
			time.Sleep(7 * time.Second)
			return errors.New("<b>gateway is down")
		}}
		first := serve(t, store, job)
		time.Sleep(90 * time.Minute)
		late, asked := serve(t, store, job), serveWith(t, store, []status.Option{status.WithErrors()}, job)
		synctest.Wait()

		if a, b := request(first, http.MethodGet, "/").Body.String(), request(late, http.MethodGet, "/").Body.String(); a != b {
			t.Errorf("the nodes differ:\n%s\n%s", a, b)
		}
		host := fmt.Sprintf(":%d", os.Getpid())
		wantCounts(t, late, "/", map[string]int{"failed, given up, attempt 3, 7s": 1, "attempt 1: interrupted on": 1, host + " (7s)": 2, "gateway": 0})
		wantCounts(t, late, "/?job=billing", map[string]int{"<small>attempt ": 3, ">7s<": 2, host + "</td>": 3, "gateway": 0})
		wantCounts(t, asked, "/?job=billing", map[string]int{"&lt;b&gt;gateway is down": 2})
	})
}

func TestPausesAndHolders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		untilShutdown := func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		}
		h := serve(t, store,
			schedule.Job{Name: "idle", Cron: "@daily", Task: nothing},
			schedule.Job{Name: "busy", FixedRate: time.Minute, Task: untilShutdown},
			schedule.Job{Name: "delayed", FixedDelay: time.Hour, Task: nothing},
			schedule.Job{Name: "wide", FixedRate: time.Minute, Overlap: 3, Task: untilShutdown},
		)
		time.Sleep(150 * time.Second)
		operator := shedlock.New(store)
		if err := operator.PauseWith(t.Context(), "idle", shedlock.PauseConfig{Reason: "<b>wrong prices"}); err != nil {
			t.Fatal(err)
		}
		ctx, stopWaiting := context.WithCancel(t.Context())
		if err := operator.PauseWith(ctx, "busy", shedlock.PauseConfig{Reason: "disk is full", Accepted: stopWaiting}); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		wantCounts(t, h, "/", map[string]int{
			"paused</b><small>until unlocked</small><q>&lt;b&gt;wrong prices": 1,
			"pausing</b><q>disk is full":                                      1,
			"waiting<small>57m30s left":                                       1,
			fmt.Sprintf(":%d<small>", os.Getpid()):                            3,
		})
	})
}

func TestWithoutARunRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		if _, err := store.SwapRuns(t.Context(), []shedlock.RunRecord{{Name: "damaged", Data: "secret"}}); err != nil {
			t.Fatal(err)
		}
		wantCounts(t, serve(t, store, schedule.Job{Name: "damaged", Cron: schedule.Disabled, Task: nothing}), "/",
			map[string]int{"the run record cannot be read": 1, ">free<": 1, "none planned": 1, "secret": 0})

		h := serve(t, struct{ shedlock.Provider }{memory.New()}, schedule.Job{Name: "report", FixedRate: time.Minute, Task: nothing})
		time.Sleep(150 * time.Second)
		wantCounts(t, h, "/", map[string]int{"the store keeps no run records": 1, ": succeeded (0s)": 2, "succeeded on this node": 1, ">free<": 1})
	})
}

type silentStore struct{ shedlock.Provider }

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
		wantCounts(t, h, "/?page=x", map[string]int{">job-000": 1, "unknown<": 100, "secret": 0, "?page=2": 1, "Previous": 0})
		if took := time.Since(began); took > 2*time.Second {
			t.Errorf("the page took %v", took)
		}
		wantCounts(t, h, "/?page=99", map[string]int{">job-": 50, ">job-249": 1, "?page=2": 1, ">Next<": 0})
		wantCounts(t, h, "/?search=+JOB-24", map[string]int{">job-": 10, "?page": 0})
		wantCounts(t, h, "/?search=job", map[string]int{"?page=2&amp;search=job": 1})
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

func TestUnknownJob(t *testing.T) {
	if got := request(serve(t, memory.New()), http.MethodGet, "/?job=nosuch").Code; got != http.StatusNotFound {
		t.Errorf("got %d, want 404", got)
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
