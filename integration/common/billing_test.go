package common_test

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// TestBillingExample takes one night's billing through a kill just after a
// charge, and then through an error of the gateway's and a write that is fenced off.
func TestBillingExample(t *testing.T) {
	program := build(t, "examples/billing")
	t.Parallel()
	ctx, url := t.Context(), servers.Private(t, servers.Postgres).URL
	db := createCustomers(t, url)

	// The night before the latest one has been billed, so the nodes catch up at once.
	tick := time.Now().UTC().Add(-2 * time.Hour).Truncate(24 * time.Hour).Add(2 * time.Hour)
	store := newExecutor(open(t, url), shedlock.WithStoreTimeout(patience))
	if _, err := store.Try(ctx, shedlock.Config{Name: "billing", Tick: tick.AddDate(0, 0, -1)}, nothing); err != nil {
		t.Fatal(err)
	}

	day := tick.Format(time.DateOnly)
	var mu sync.Mutex
	calls, charged := map[string]int{}, make(chan struct{})
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("Idempotency-Key")
		if cents := r.FormValue("cents"); cents != "100" {
			t.Errorf("%s is for %q cents", key, cents)
		}
		mu.Lock()
		defer mu.Unlock()
		if calls[key]++; calls[key] > 1 {
			return
		}
		switch key {
		case day + "/2":
			close(charged)
			<-r.Context().Done()
		case day + "/3":
			w.WriteHeader(http.StatusBadGateway)
		case day + "/4":
			if _, err := db.Exec(ctx, `UPDATE invoices SET token = token + 1 WHERE customer_id = 4`); err != nil {
				t.Error(err)
			}
		}
	}))
	t.Cleanup(gateway.Close)
	startNode := func() *os.Process {
		cmd := exec.CommandContext(ctx, program, "-lease=5s", "-retry-delay=100ms")
		cmd.Env, cmd.Stderr = append(cmd.Environ(), "DATABASE_URL="+url, "GATEWAY_URL="+gateway.URL), t.Output()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Wait() }) // The end of ctx kills it.
		return cmd.Process
	}

	victim := startNode()
	select {
	case <-charged:
	case <-time.After(patience):
		t.Fatal("the first node charged no second customer")
	}
	startNode()
	if err := victim.Kill(); err != nil {
		t.Fatal(err)
	}
	var outcomes []shedlock.Outcome
	eventually(t, "the tick succeeded", func() bool {
		runs, _ := store.History(ctx, "billing") // After an error, it is asked again.
		outcomes = nil
		for _, run := range slices.Backward(runs) {
			if run.Tick.Equal(tick) {
				outcomes = append(outcomes, run.Outcome)
			}
		}
		return slices.Contains(outcomes, shedlock.Succeeded)
	})
	if want := []shedlock.Outcome{shedlock.Interrupted, shedlock.Failed, shedlock.Succeeded}; !slices.Equal(outcomes, want) {
		t.Errorf("the attempts ended as %v, want %v", outcomes, want)
	}

	mu.Lock()
	defer mu.Unlock()
	maps.DeleteFunc(calls, func(key string, _ int) bool { return key > day+"/9" }) // The test may run across 02:00.
	if want := map[string]int{day + "/1": 1, day + "/2": 2, day + "/3": 2, day + "/4": 2}; !maps.Equal(calls, want) {
		t.Errorf("the gateway got %v, want %v", calls, want)
	}
	// Each attempt paid some invoice, and left its own token on that.
	var paid, tokens int
	err := db.QueryRow(ctx, `SELECT count(*) FILTER (WHERE paid), count(DISTINCT token) FROM invoices WHERE day = $1`, day).Scan(&paid, &tokens)
	if err != nil || paid != 4 || tokens != 3 {
		t.Errorf("%d invoices are paid, under %d tokens (%v); want 4 under 3", paid, tokens, err)
	}
}

func createCustomers(t *testing.T, url string) *pgx.Conn {
	schema, err := os.ReadFile("../../examples/billing/schema.sql")
	if err != nil {
		t.Fatal(err)
	}
	db, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close(context.Background()) })
	if _, err := db.Exec(t.Context(), string(schema)+`INSERT INTO customers SELECT id, 100 FROM generate_series(1, 4) AS id`); err != nil {
		t.Fatal(err)
	}
	return db
}
