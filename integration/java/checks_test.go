package java_test

import (
	"errors"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

// check runs everything that must hold between Java and Go on any store.
func (f fleet) check(t *testing.T) {
	// First and alone, so that connections are open before time matters.
	if !t.Run("skip", f.takeTurns) {
		return
	}
	tests := map[string]func(*testing.T){"pause": f.pause, "inspect and unlock": f.inspectAndUnlock, "ticks and tokens": f.ticksAndTokens}
	for name, test := range map[string]func(t *testing.T, holder, rival node){"takeover": takeover, "at-least": atLeast, "keep-alive": keepAlive} {
		tests[name+" of Java"] = func(t *testing.T) { test(t, f.java, f.golang) }
		tests[name+" of Go"] = func(t *testing.T) { test(t, f.golang, f.java) }
	}
	together(t, tests)
}

// takeTurns has each side make a record, and then passes the lock back and forth.
func (f fleet) takeTurns(t *testing.T) {
	for _, nodes := range [][2]node{{f.java, f.golang}, {f.golang, f.java}} {
		name, holder, rival := newName(), nodes[0], nodes[1]
		release := take(t, holder, shedlock.Config{Name: name, AtMostFor: long})
		for range 3 {
			skips(t, rival, name)
			release()
			holder, rival = rival, holder
			release = wins(t, holder, name, time.Time{})
		}
	}
}

// takeover has a holder that never releases, as if it had died.
func takeover(t *testing.T, holder, rival node) {
	const term = 4 * time.Second
	name, asked := newName(), time.Now()
	take(t, holder, shedlock.Config{Name: name, AtMostFor: term})
	time.Sleep(time.Until(asked.Add(term - time.Second)))
	wins(t, rival, name, asked.Add(term))
	skips(t, holder, name)
}

func atLeast(t *testing.T, holder, rival node) {
	const hold = 2 * time.Second
	name, asked := newName(), time.Now()
	take(t, holder, shedlock.Config{Name: name, AtMostFor: long, AtLeastFor: hold})()
	wins(t, rival, name, asked.Add(hold))
}

func keepAlive(t *testing.T, holder, rival node) {
	const lease = 6 * time.Second
	name := newName()
	release := take(t, holder, shedlock.Config{Name: name, KeepAlive: lease})
	time.Sleep(lease + 500*time.Millisecond)
	skips(t, rival, name)
	release()
	wins(t, rival, name, time.Time{})
}

// pause asks for a pause during Java's run, which it must wait for.
func (f fleet) pause(t *testing.T) {
	name := newName()
	release := take(t, f.java, shedlock.Config{Name: name, AtMostFor: long})
	paused := make(chan error, 1)
	go func() { paused <- f.golang.Pause(t.Context(), name, long) }()
	select {
	case err := <-paused:
		t.Fatalf("Pause returned %v during Java's run", err)
	case <-time.After(time.Second):
	}
	release()
	select {
	case err := <-paused:
		must(t, err)
	case <-time.After(patience):
		t.Fatal("Pause still waits after Java's run")
	}
	skips(t, f.java, name)
	_, err := f.golang.Unlock(t.Context(), name, false)
	must(t, err)
	wins(t, f.java, name, time.Time{})
}

func (f fleet) inspectAndUnlock(t *testing.T) {
	name := newName()
	take(t, f.java, shedlock.Config{Name: name, AtMostFor: long})
	r, err := f.golang.Inspect(t.Context(), name)
	must(t, err)
	if !r.Held || r.Owner == "" || (r.Left-long).Abs() > patience || time.Since(r.Since).Abs() > patience {
		t.Fatalf("Java's new lock of %v shows as %+v", long, r)
	}
	if _, err := f.golang.Unlock(t.Context(), name, false); !errors.Is(err, shedlock.ErrHeld) {
		t.Fatalf("unlocking Java's lock without force: %v, want ErrHeld", err)
	}
	_, err = f.golang.Unlock(t.Context(), name, true)
	must(t, err)
	wins(t, f.java, name, time.Time{})
}

// ticksAndTokens puts a run of Java's between two of Go's.
func (f fleet) ticksAndTokens(t *testing.T) {
	c := shedlock.Config{Name: newName(), AtMostFor: long, Wait: patience, Tick: time.Now().Add(-time.Minute)}
	first, err := f.golang.Acquire(t.Context(), c)
	must(t, err)
	must(t, first.Release(t.Context()))
	wins(t, f.java, c.Name, time.Time{})()
	if _, err := f.golang.Acquire(t.Context(), c); !errors.Is(err, shedlock.ErrTickDone) {
		t.Fatalf("the tick from before Java's run: %v, want ErrTickDone", err)
	}
	c.Tick = time.Now().Add(time.Second)
	second, err := f.golang.Acquire(t.Context(), c)
	must(t, err)
	if second.Token() <= first.Token() {
		t.Errorf("token %d follows %d", second.Token(), first.Token())
	}
	must(t, second.Release(t.Context()))
}
