package kubernetes

import (
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestObjectNamesAreValidAndDistinct(t *testing.T) {
	// The second hash is that of "A"; stored locks depend on these names.
	for name, want := range map[string]string{"daily-report": "shedlock-daily-report", "A": "shedlock-a.559aead08264d5795d3909718cdd05ab"} {
		if got := objectName(kindLock, name); got != want {
			t.Errorf("%q became %q, want %q", name, got, want)
		}
	}
	pieces := []string{"a", "A", "x", "-", ".", " ", "/", "K", "é", "🔒", "runs", strings.Repeat("a", 61), "a.559aead08264d5795d3909718cdd05ab"}
	random, owners := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for range 3000 {
		var name string
		for range 1 + random.IntN(4) {
			name += pieces[random.IntN(len(pieces))]
		}
		for _, kind := range []string{kindLock, kindRuns} {
			object, owner := objectName(kind, name), kind+" of "+name
			if faults := validation.IsDNS1123Subdomain(object); len(faults) > 0 {
				t.Fatalf("%q became %q: %v", name, object, faults)
			}
			if other, taken := owners[object]; taken && other != owner {
				t.Fatalf("%q and %q share %q", owner, other, object)
			}
			owners[object] = owner
		}
	}
}
