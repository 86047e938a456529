package main

import (
	"bytes"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// maxColumn keeps one huge cell from padding every other row.
const maxColumn = 80

// A table aligns rows that come in parts. Unlike text/tabwriter, it remembers
// the columns' widths from part to part, and knows wide characters.
type table struct {
	rows   [][]string
	widths []int
}

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		cells[i] = escape(cell, "")
		t.widths[i] = max(t.widths[i], min(columns(cells[i]), maxColumn))
	}
	t.rows = append(t.rows, cells)
}

// flush prints the rows added since it was last called.
func (t *table) flush(w io.Writer) error {
	var b bytes.Buffer
	for _, row := range t.rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			b.WriteString(cell)
			b.WriteString(strings.Repeat(" ", 2+max(0, t.widths[i]-columns(cell))))
		}
		b.WriteString(row[last])
		b.WriteByte('\n')
	}
	t.rows = t.rows[:0]
	_, err := b.WriteTo(w)
	return err
}

// columns returns how wide a terminal shows s.
func columns(s string) (n int) {
	for _, r := range s {
		if r <= unicode.MaxASCII {
			n++
		} else if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n += 2
		} else if !unicode.Is(unicode.Mn, r) {
			n++
		}
	}
	return n
}
