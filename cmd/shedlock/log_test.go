package main

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A gatedWriter takes one write for each value that it receives, or any once
// gate is closed.
type gatedWriter struct {
	gate chan struct{}
	text strings.Builder
}

func (w *gatedWriter) Write(p []byte) (int, error) {
	<-w.gate
	return w.text.Write(p)
}

func writeLines(w io.Writer, count int) (text string) {
	for i := range count {
		line := fmt.Sprintf("%099d\n", i)
		fmt.Fprint(w, line)
		text += line
	}
	return text
}

func TestStalledLogDropsAndCountsRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total = 4 * logBacklog
		out, began := &gatedWriter{gate: make(chan struct{})}, time.Now()
		q := newLogQueue(out)
		defer close(q.entries)
		writeLines(q, total)
		if q.flush(); time.Since(began) != logPatience {
			t.Errorf("the writer waited for %v", time.Since(began))
		}
		close(out.gate)
		synctest.Wait()
		text := out.text.String()
		if kept := strings.Count(text, "\n") - 1; !strings.Contains(text, fmt.Sprintf(" dropped=%d\n", total-kept)) {
			t.Errorf("%d records were kept, and the log does not count the rest; it ends in %q", kept, text[len(text)-100:])
		}
	})
}

func TestSlowLogLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, done := &gatedWriter{gate: make(chan struct{})}, make(chan struct{})
		q := newLogQueue(out)
		defer close(q.entries)
		defer close(done)
		go func() {
			for {
				select {
				case out.gate <- struct{}{}:
					time.Sleep(logPatience / 10)
				case <-done:
					return
				}
			}
		}()
		want := writeLines(q, 4*logBacklog)
		if q.flush(); out.text.String() != want {
			t.Errorf("%d bytes of %d were written", out.text.Len(), len(want))
		}
		time.Sleep(logPatience)
	})
}
