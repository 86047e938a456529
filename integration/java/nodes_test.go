// Package java_test runs Go nodes beside the released jars of Java ShedLock.
//
// To add a provider, list its jar in node/pom.xml, write a Node.Store that opens
// it, as node/Mongo.java does, and pass the result of [newFleet] to [fleet.check].
package java_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	_ "github.com/shedlock-go/shedlock/providers/all"
)

const (
	// patience bounds what should happen soon, on a machine that may be very busy.
	patience = 30 * time.Second
	// long outlasts a test, and is less than any mistake about a time zone.
	long = 10 * time.Minute
)

// A node takes locks, in Java or in Go.
type node interface {
	// lock returns the function that releases the lock, or nil if it was refused.
	// It heeds the name, AtMostFor, AtLeastFor and KeepAlive.
	lock(t *testing.T, c shedlock.Config) (release func())
}

type javaNode struct {
	*process
	provider string
}

// open returns a Java node over the provider that a class of the node folder opens.
func (j jvm) open(t *testing.T, class string, args ...string) javaNode {
	t.Helper()
	p := j.process(t)
	id, _ := p.call(t, "open", append(args, "class="+class)...)
	return javaNode{p, id}
}

func (n javaNode) lock(t *testing.T, c shedlock.Config) func() {
	t.Helper()
	id, locked := n.call(t, "lock", "provider="+n.provider, "name="+c.Name, fmt.Sprint("keepAlive=", c.KeepAlive > 0),
		fmt.Sprint("atMost=", max(c.AtMostFor, c.KeepAlive).Milliseconds()), fmt.Sprint("atLeast=", c.AtLeastFor.Milliseconds()))
	if !locked {
		return nil
	}
	return func() { n.call(t, "unlock", "lock="+id) }
}

type goNode struct{ *shedlock.Executor }

func openGo(t *testing.T, url string) goNode {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	store, err := providers.Open(ctx, url)
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return goNode{shedlock.New(store, shedlock.WithStoreTimeout(patience), shedlock.WithLogger(slog.New(slog.DiscardHandler)))}
}

func (n goNode) lock(t *testing.T, c shedlock.Config) func() {
	t.Helper()
	l, err := n.Acquire(t.Context(), c)
	if errors.Is(err, shedlock.ErrHeld) {
		return nil
	}
	must(t, err)
	return func() { must(t, l.Release(t.Context())) }
}

// A fleet is a Java node and a Go node on one store.
type fleet struct {
	java   javaNode
	golang goNode
}

func newFleet(t *testing.T, java javaNode, url string) fleet {
	t.Helper()
	return fleet{java, openGo(t, url)}
}

// newName returns a name for a lock or a table that no other test uses.
func newName() string { return "n" + strings.ToLower(rand.Text()) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// take has n take a lock that should be free.
func take(t *testing.T, n node, c shedlock.Config) (release func()) {
	t.Helper()
	if release = n.lock(t, c); release == nil {
		t.Fatalf("%T was refused a free lock", n)
	}
	return release
}

// skips wants n to be refused.
func skips(t *testing.T, n node, name string) {
	t.Helper()
	if n.lock(t, shedlock.Config{Name: name, AtMostFor: long}) != nil {
		t.Fatalf("%T took a live lock", n)
	}
}

// wins has n ask until it gets the lock, which must be soon and not before earliest.
func wins(t *testing.T, n node, name string, earliest time.Time) (release func()) {
	t.Helper()
	const rounding = 5 * time.Millisecond
	for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		if release = n.lock(t, shedlock.Config{Name: name, AtMostFor: long}); release != nil {
			if early := time.Until(earliest); early > rounding {
				t.Fatalf("%T took the lock %v before its end", n, early)
			}
			return release
		}
	}
	t.Fatalf("%T is still refused after %v", n, patience)
	return nil
}

// together runs subtests all at once, whatever -parallel says: they mostly sleep.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var wg sync.WaitGroup
	for name, test := range tests {
		wg.Go(func() { t.Run(name, test) })
	}
	wg.Wait()
}
