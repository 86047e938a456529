package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
)

// All that this program prints goes through these, as much of it comes from a
// store that others can write to.
var (
	stdout io.Writer = escapeWriter{os.Stdout}
	stderr           = newLogQueue(maskWriter{escapeWriter{os.Stderr}})
)

// An escapeWriter escapes all that is not printable but line feeds and tabs. A
// write must not end within a character.
type escapeWriter struct{ w io.Writer }

func (e escapeWriter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(e.w, escape(string(p), "\n\t")); err != nil {
		return 0, err
	}
	return len(p), nil
}

// escape writes control and format characters, except those in keep, as JSON's
// \uXXXX. So JSON stays valid and means the same.
func escape(s, keep string) string {
	var b strings.Builder
	b.Grow(len(s))
	for _, r := range s {
		if ' ' <= r && r <= '~' || unicode.IsGraphic(r) || strings.ContainsRune(keep, r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// A maskWriter hides the passwords of URLs. The library's errors have none, but
// an error quotes what was typed, and a URL may be typed in the wrong place.
type maskWriter struct{ w io.Writer }

var passwords = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(://[^\s:/"]*:|nats://)(?:\\.|[^\s"\\])+(@)|([?&]\w*(?:pass|secret|token)\w*=)[^\s&"\\]+`)
})

func mask(s string) string {
	// The expression is too slow for each line of a job's output.
	if !strings.Contains(s, "://") && !strings.ContainsAny(s, "?&") {
		return s
	}
	return passwords().ReplaceAllString(s, "$1$3***$2")
}

func (m maskWriter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(m.w, mask(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}
