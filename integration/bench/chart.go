package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

type series struct {
	benchCase
	label, colour string
}

var charted = []series{
	{benchCase{lock, 256, ""}, "256 callers, lock and unlock", "#0b5cad"},
	{benchCase{skip, 256, ""}, "256 callers, skip", "#6db1f2"},
	{benchCase{lock, 1, ""}, "one caller, lock and unlock", "#b4530a"},
	{benchCase{skip, 1, ""}, "one caller, skip", "#f2b06d"},
}

// chart draws each ratio as a bar from parity, on a logarithmic axis.
func (rep *report) chart() string {
	const width, top, bar, gap = 760, 76, 13, 12
	x := func(ratio float64) float64 { return 250 + 66*math.Log2(min(max(ratio, 0.25), 128)) }
	var bars strings.Builder
	y, store := top, ""
	for _, r := range rep.rows {
		i := slices.IndexFunc(charted, func(s series) bool { return s.benchCase == r.benchCase })
		if i < 0 {
			continue
		}
		if r.store != store {
			store, y = r.store, y+len(charted)*bar+gap
			fmt.Fprintf(&bars, `<text x="12" y="%d" font-size="13">%s</text>`+"\n", y-gap-2*bar+4, store)
		}
		left, right, at := min(x(1), x(r.ratio())), max(x(1), x(r.ratio())), y-gap-(len(charted)-i)*bar
		fmt.Fprintf(&bars, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%.2f</text>`+"\n",
			left, at, right-left, bar-2, charted[i].colour, right+4, at+bar-3, r.ratio())
	}
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="11">`+"\n", width, y+16)
	b.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	b.WriteString(`<text x="12" y="24" font-size="15">Operations a second, as a multiple of the fastest peer's</text>` + "\n")
	for i, s := range charted {
		fmt.Fprintf(&b, `<rect x="%d" y="40" width="11" height="11" fill="%s"/><text x="%d" y="50">%s</text>`+"\n", 12+186*i, s.colour, 27+186*i, s.label)
	}
	for ratio := 0.5; ratio <= 64; ratio *= 2 {
		fmt.Fprintf(&b, `<path d="M%.0f %dV%d" stroke="#ddd"/><text x="%.0f" y="%d" text-anchor="middle">%gx</text>`+"\n", x(ratio), top-6, y-6, x(ratio), y+8, ratio)
	}
	return b.String() + bars.String() + "</svg>\n"
}
