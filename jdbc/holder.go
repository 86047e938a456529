package jdbc

import (
	"errors"
	"strconv"
	"strings"
)

// A holder is what Go writes in locked_by:
//
//	owner|token|last tick|previous tick|offset
//
// Java replaces all of it when it takes the lock, so no part outlives its owner.
// All but the owner have fixed widths.
type holder struct {
	owner string
	token int64
	// The ticks are Unix milliseconds, or zero.
	lastTick, previousTick int64
	// offset is how many minutes lock_until is ahead of UTC. With it, Go nodes
	// agree in the hour that a zone repeats, and even while they are set to
	// different zones.
	offset int64
}

const tokenWidth, tickWidth, offsetWidth = 16, 13, 5

var errNotGo = errors.New("not written by Go")

func (h holder) String() string { return h.withToken(padded(h.token, tokenWidth)) }

// withToken is String with another text for the token.
func (h holder) withToken(token string) string {
	sign, offset := "+", h.offset
	if offset < 0 {
		sign, offset = "-", -offset
	}
	return h.owner + "|" + token + "|" + padded(h.lastTick, tickWidth) + "|" + padded(h.previousTick, tickWidth) +
		"|" + sign + padded(offset/60*100+offset%60, offsetWidth-1)
}

// padded writes a number that is not negative with leading zeros.
func padded(n int64, width int) string {
	digits := strconv.FormatInt(n, 10)
	return strings.Repeat("0", max(0, width-len(digits))) + digits
}

// parseHolder returns errNotGo for text that does not have a holder's shape,
// and another error for one that is damaged.
func parseHolder(text string) (holder, error) {
	widths := [...]int{tokenWidth, tickWidth, tickWidth, offsetWidth}
	var fields [len(widths)]string
	for i := len(widths) - 1; i >= 0; i-- {
		bar := len(text) - widths[i] - 1
		if bar < 0 || text[bar] != '|' {
			return holder{}, errNotGo
		}
		text, fields[i] = text[:bar], text[bar+1:]
	}
	sound := true
	number := func(digits string) (n int64) {
		for _, c := range []byte(digits) {
			sound, n = sound && '0' <= c && c <= '9', n*10+int64(c-'0')
		}
		return n
	}
	sign, hours, minutes := fields[3][0], number(fields[3][1:3]), number(fields[3][3:])
	h := holder{text, number(fields[0]), number(fields[1]), number(fields[2]), hours*60 + minutes}
	if sign == '-' {
		h.offset = -h.offset
	}
	// The next token must have the same width.
	if !sound || sign != '+' && sign != '-' || minutes >= 60 || strings.HasPrefix(fields[0], "9") {
		return holder{}, errors.New("its numbers are damaged")
	}
	return h, nil
}
