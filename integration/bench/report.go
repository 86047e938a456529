package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

type report struct {
	rows []row
	// figures holds the scenarios' results, by store and then by scenario.
	figures map[string]map[string]string
	stores  []string
}

// A row is one case on one store. Its first result is this library's.
type row struct {
	store string
	benchCase
	goal    float64
	results []result
}

// fastestPeer returns the first result if there is no other.
func (r row) fastestPeer() result {
	return slices.MaxFunc(r.results[min(1, len(r.results)-1):], func(a, b result) int { return cmp.Compare(a.rate, b.rate) })
}

func (r row) ratio() float64 { return r.results[0].rate / r.fastestPeer().rate }

func (r row) verdict() string {
	switch {
	case r.goal == 0 || len(r.results) == 1:
		return ""
	case r.ratio() < r.goal:
		return fmt.Sprintf("%gx, **missed**", r.goal)
	}
	return fmt.Sprintf("%gx, met", r.goal)
}

func (r row) progress(all bool) string {
	line := fmt.Sprintf("%s %v: %.2fx %s", r.store, r.benchCase, r.ratio(), r.verdict())
	for i, res := range r.results {
		if all || i == 0 || res == r.fastestPeer() {
			line += fmt.Sprintf(" | %s %.0f/s, median %s, p99 %s", res.contender, res.rate, short(res.median), short(res.p99))
		}
	}
	return line
}

func (rep *report) note(store, scenario, figure string) {
	if rep.figures == nil {
		rep.figures = map[string]map[string]string{}
	}
	if rep.figures[store] == nil {
		rep.figures[store], rep.stores = map[string]string{}, append(rep.stores, store)
	}
	rep.figures[store][scenario] = figure
}

func (rep *report) markdown() string {
	var b strings.Builder
	for i, r := range rep.rows {
		if i == 0 || rep.rows[i-1].store != r.store {
			fmt.Fprintf(&b, "\n### %s\n\n| Case | Ratio | Goal | Ours, a second | Median | p99 | Fastest peer | A second | Median | p99 |\n", r.store)
			b.WriteString("|---|--:|---|--:|--:|--:|---|--:|--:|--:|\n")
		}
		us, peer := r.results[0], r.fastestPeer()
		fmt.Fprintf(&b, "| %v | %.2f | %s | %.0f | %s | %s | %s | %.0f | %s | %s |\n", r.benchCase, r.ratio(), r.verdict(),
			us.rate, short(us.median), short(us.p99), peer.contender, peer.rate, short(peer.median), short(peer.p99))
	}
	if len(rep.stores) == 0 {
		return b.String()
	}
	b.WriteString("\n### At scale\n\n| Store |")
	for _, s := range scenarios {
		fmt.Fprintf(&b, " %s |", s.heading)
	}
	b.WriteString("\n|---|" + strings.Repeat("--:|", len(scenarios)) + "\n")
	for _, store := range rep.stores {
		fmt.Fprintf(&b, "| %s |", store)
		for _, s := range scenarios {
			fmt.Fprintf(&b, " %s |", rep.figures[store][s.name])
		}
		b.WriteString("\n")
	}
	return b.String()
}

// short writes d with three significant digits.
func short(d time.Duration) string {
	return d.Round(time.Duration(math.Pow10(int(math.Log10(float64(max(d, 100)))) - 2))).String()
}
