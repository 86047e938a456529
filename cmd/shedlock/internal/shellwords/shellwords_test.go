package shellwords

import (
	"fmt"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		``:                                  `{[] false false}`,
		`cd /srv&&./a -x >log 2>&1 | b # &`: `{[[cd /srv] [./a -x] [b]] false false}`,
		`a '&>' "x \" & y" \& $((1&2)) b#c`: `{[[a '&>' "x \" & y" \& $((1&2)) b#c]] false false}`,
		`a $(b &>c) > "x y" z`:              `{[[a $(b &>c) z]] false false}`,
		`a &> /dev/null`:                    `{[[a]] false true}`,
		`a&>>log`:                           `{[[a]] false true}`,
		"(a) &\nb":                          `{[[a] [b]] true false}`,
		"cat <<END\nthis & that\nEND":       `{[[cat]] false false}`,
	} {
		if got := fmt.Sprint(Parse(text)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
