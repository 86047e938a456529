// Command report prints which stores were tested, from the file that package
// servers fills when SHEDLOCK_TEST_REPORT names one. With CI=true it fails if a
// store was not tested.
package main

import (
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/shedlock-go/shedlock/integration/servers"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: report FILE")
	}
	text, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var expected []string
	for _, st := range servers.All {
		if st.HasImage() || os.Getenv("SHEDLOCK_TEST_SOURCE") != "container" {
			expected = append(expected, st.Name)
		}
	}
	untested := table(os.Stdout, expected, string(text))
	if len(untested) > 0 && os.Getenv("CI") == "true" {
		log.Fatalf("not tested, which CI=true does not allow: %s", strings.Join(untested, ", "))
	}
}

// A row sums up the lines on one store.
type row struct {
	results map[string]int
	sources map[string]bool
	reason  string // why the store was missing
}

// table prints a row for each store that is expected or in the report, and
// returns those on which no test ran.
func table(w io.Writer, expected []string, report string) (untested []string) {
	rows := map[string]*row{}
	rowOf := func(store string) *row {
		if rows[store] == nil {
			rows[store] = &row{map[string]int{}, map[string]bool{}, "no test asked for it"}
		}
		return rows[store]
	}
	for _, store := range expected {
		rowOf(store)
	}
	for line := range strings.Lines(report) {
		store, rest, _ := strings.Cut(strings.TrimSpace(line), "\t")
		result, detail, _ := strings.Cut(rest, "\t")
		r := rowOf(store)
		r.results[result]++
		if result == "missing" {
			r.reason = detail
		} else {
			r.sources[detail] = true
		}
	}

	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintln(out, "STORE\tRESULT\tPASSED\tFAILED\tSERVER")
	for _, store := range slices.Sorted(maps.Keys(rows)) {
		r := rows[store]
		result, detail := "tested", strings.Join(slices.Sorted(maps.Keys(r.sources)), ", ")
		switch {
		case len(r.sources) == 0:
			result, detail, untested = "NOT TESTED", r.reason, append(untested, store)
		case r.results["failed"] > 0:
			result = "FAILED"
		case r.results["missing"] > 0:
			result, detail = "partly tested", detail+"; "+r.reason
		}
		fmt.Fprintf(out, "%s\t%s\t%d\t%d\t%s\n", store, result, r.results["passed"], r.results["failed"], detail)
	}
	return untested
}
