package providertest

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

// caughtBy names, for each defect, the check that must fail.
var caughtBy = map[string]string{
	"no owner check on release":   "StaleHolder",
	"no owner check on extension": "StaleHolder",
	"no at-least hold":            "AtLeastFor",
	"a forgotten tick":            "Ticks",
	"a check-then-write race":     "Race",
	"early expiry":                "Expiry",
	"a token that does not rise":  "LockAndUnlock",
	"names cut short":             "LongNames",
	"names without case":          "Names",
	"a tick that stays shut":      "TickAbandoned",
	"a batch out of order":        "Batch",

	"a refusal that rests on a prefetch": "Prefetch",
	"a long name with a plain error":     "LongNames",
	"an unlock that ignores the time":    "UnlockComparesSince",
	"readings out of order":              "InspectBatch",
	"a prune of what was used since":     "Prune",
	"run records cut short":              "RunRecord",
	"a swap that ignores the version":    "RunRecordRace",
	"run records without case":           "RunRecordNames",
	"a run record that is listed":        "RunRecordBesideLock",
	"a forgotten owner":                  "LastOwner",
	"a century cut to a day":             "HoldMoves",
	"a claim without its deadline":       "LateClaim",
	"an abandon that a claim overtakes":  "LateClaim",
	"a stalled claim that lands":         "StalledWrites",
	"locks that end with their client":   "OneShotClients",
}

const defectVariable = "PROVIDERTEST_DEFECT"

// TestSuite passes, unless TestSuiteCatchesDefects has planted a defect.
func TestSuite(t *testing.T) {
	t.Parallel()
	store, defect, stall := memory.New(), os.Getenv(defectVariable), new(gate)
	Run(t, func(t *testing.T) shedlock.Provider { return broken{store, defect, stall, t} }, Options{
		Strict:              true,
		ClaimsCarryDeadline: defect != "an abandon that a claim overtakes",
		StallWrites: func(context.Context, string) (func(), error) {
			stall.HoldRequests()
			return stall.Heal, nil
		},
		OpenThroughLink: func(t *testing.T) (shedlock.Provider, Link) {
			link := new(gate)
			return broken{store, defect, link, t}, link
		},
	})
}

func TestSuiteCatchesDefects(t *testing.T) {
	t.Parallel()
	var wg sync.WaitGroup
	for defect, check := range caughtBy {
		wg.Go(func() {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^TestSuite$/^"+check+"$")
			cmd.Env = append(os.Environ(), defectVariable+"="+defect)
			if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "--- FAIL: TestSuite/"+check+" ") {
				t.Errorf("check %s does not catch %s: %v\n%s", check, defect, err, out)
			}
		})
	}
	wg.Wait()
}
