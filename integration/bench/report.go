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
	ticks []tickRow
	rows  []row
	// figures holds the scenarios' results, by store and then by scenario.
	figures map[string]map[string]string
	stores  []string
}

// A tickRow is one tick case on one store.
type tickRow struct {
	store string
	tickCase
	results []tickResult
}

var ourWays = []string{viaScheduler, viaRun, viaOwnClient}

// fastestPeer returns the zero value if no peer was measured.
func (r tickRow) fastestPeer() (fastest tickResult) {
	for _, res := range r.results {
		if !slices.Contains(ourWays, res.contender) && (fastest.contender == "" || res.lastStart < fastest.lastStart) {
			fastest = res
		}
	}
	return fastest
}

// cell gives a contender's time, and the fastest peer's as a multiple of it.
func (r tickRow) cell(contender string) string {
	i := slices.IndexFunc(r.results, func(res tickResult) bool { return res.contender == contender })
	if i < 0 {
		return ""
	}
	took, peer := r.results[i].lastStart, r.fastestPeer().lastStart
	if peer == 0 {
		return short(took)
	}
	return fmt.Sprintf("%s, %.2fx", short(took), peer.Seconds()/took.Seconds())
}

func (r tickRow) String() string {
	var cells []string
	for _, res := range r.results {
		cells = append(cells, fmt.Sprintf("%s %s, shares %.2f", res.contender, r.cell(res.contender), res.shares))
	}
	return strings.Join(cells, " | ")
}

// A row is one workload on one store. Its first result is this library's.
type row struct {
	store    string
	workload workload
	floor    float64
	results  []result
}

// fastestPeer returns the first result if there is no other.
func (r row) fastestPeer() result {
	return slices.MaxFunc(r.results[min(1, len(r.results)-1):], func(a, b result) int { return cmp.Compare(a.rate, b.rate) })
}

func (r row) String() string {
	ours, peer := r.results[0], r.fastestPeer()
	ratio, verdict := ours.rate/peer.rate, ""
	if ratio < r.floor && r.workload != fresh && len(r.results) > 1 {
		verdict = fmt.Sprintf(", **below %gx**", r.floor)
	}
	return fmt.Sprintf("%.0f | %s | %.0f | %.2fx%s", ours.rate, peer.contender, peer.rate, ratio, verdict)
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
	if len(rep.ticks) > 0 {
		b.WriteString("\n### From the tick to the last start\n\n| Store | Jobs | Scheduler | `Run` | `Run`, own client | Fastest peer |\n|---|--:|--:|--:|--:|--:|\n")
	}
	for _, r := range rep.ticks {
		peer := r.fastestPeer()
		fmt.Fprintf(&b, "| %s | %d | %s | %s | %s | %s, %s |\n", r.store, r.jobs, r.cell(viaScheduler), r.cell(viaRun), r.cell(viaOwnClient), short(peer.lastStart), peer.contender)
	}
	if len(rep.rows) > 0 {
		b.WriteString("\n### 256 callers\n\n| Store | Case | Ours, a second | Fastest peer | A second | Ratio |\n|---|---|--:|---|--:|--:|\n")
	}
	for _, r := range rep.rows {
		fmt.Fprintf(&b, "| %s | %s | %v |\n", r.store, string(r.workload), r)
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
