package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// An outcome is a trial that ran to its end.
type outcome struct {
	*history
	length time.Duration
	// resumptions has, for each fault, the time until every job was at work again.
	resumptions      []time.Duration
	heap, goroutines drift
}

func (o *outcome) finish(soaked bool) {
	o.check()
	o.heap = o.drift(func(e event) int { return e.Heap })
	o.goroutines = o.drift(func(e event) int { return e.Goroutines })
	if soaked && (!o.heap.flat() || !o.goroutines.flat()) {
		o.violations = append(o.violations, violation{noLeak, fmt.Sprintf("heap %+v, goroutines %+v", o.heap, o.goroutines)})
	}
}

func (o *outcome) broken() map[promise]int {
	counts := map[promise]int{}
	for _, v := range o.violations {
		counts[v.promise]++
	}
	return counts
}

// verdict returns the first violations of each promise.
func (o *outcome) verdict() (err error) {
	shown := map[promise]int{}
	for _, v := range o.violations {
		if shown[v.promise]++; shown[v.promise] <= 3 {
			err = errors.Join(err, fmt.Errorf("%s: %s", v.promise, v.detail))
		}
	}
	return err
}

const tableHead = "| Store | Minutes | Faults | Acquisitions | Locks lost | Stale writes fenced | Ticks with retries: succeeded at once, later, given up | Resumed in: median, worst | Heap, MB | Goroutines | Violations |\n" +
	"|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|---|\n"

func (o *outcome) row(s *store) string {
	var violations []string
	counts := o.broken()
	for _, p := range slices.Sorted(maps.Keys(counts)) {
		violations = append(violations, fmt.Sprint(p, " ", counts[p]))
	}
	if violations == nil {
		violations = []string{"none"}
	}
	if o.traced > 0 {
		violations = append(violations, fmt.Sprint(o.traced, " traced to a restart that no holder outlived"))
	}
	var median, worst time.Duration
	if times := slices.Sorted(slices.Values(o.resumptions)); len(times) > 0 {
		median, worst = times[len(times)/2], times[len(times)-1]
	}
	atOnce, later, givenUp := o.retried()
	return fmt.Sprintf("| %s | %.1f | %d | %d | %d | %d | %d, %d, %d | %.1f s, %.1f s | %.1f to %.1f | %d to %d | %s |\n",
		s.name, o.length.Minutes(), len(o.resumptions), o.counts[started], o.counts[lost], o.fenced, atOnce, later, givenUp, median.Seconds(), worst.Seconds(),
		float64(o.heap.early)/1e6, float64(o.heap.late)/1e6, o.goroutines.early, o.goroutines.late, strings.Join(violations, ", "))
}
