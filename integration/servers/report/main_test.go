package main

import (
	"slices"
	"strings"
	"testing"
)

func TestTable(t *testing.T) {
	var got strings.Builder
	untested := table(&got, []string{"a", "b", "c", "d", "e"}, "a\tpassed\tlocal\na\tpassed\tcontainer\n"+
		"b\tpassed\tlocal\nb\tfailed\tlocal\nc\tmissing\tno Java\ne\tpassed\tenvironment\ne\tmissing\tno npm\nf\tpassed\tlocal\n")
	const want = `STORE  RESULT         PASSED  FAILED  SERVER
a      tested         2       0       container, local
b      FAILED         1       1       local
c      NOT TESTED     0       0       no Java
d      NOT TESTED     0       0       no test asked for it
e      partly tested  1       0       environment; no npm
f      tested         1       0       local
`
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
	if !slices.Equal(untested, []string{"c", "d"}) {
		t.Errorf("untested: %v, want c and d", untested)
	}
}
