package runs

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// MaxTextBytes is the most text that is kept of an error, a pause's reason or a schedule.
const MaxTextBytes = 256

// passwords match a password between two groups of text that are kept.
var passwords = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		// postgres://user:PASSWORD@host
		regexp.MustCompile(`(://[^\s:/@]*:)\S+(@)`),
		// nats://TOKEN@host
		regexp.MustCompile(`(nats://)[^\s:/@]+(@)`),
		// user:PASSWORD@tcp(host)
		regexp.MustCompile(`([^\s:]:)\S+(@(?:tcp|unix)\()`),
		// password=PASSWORD, "secret_key": "PASSWORD", --password PASSWORD, Bearer PASSWORD
		regexp.MustCompile(`(?i)((?:pass(?:word|wd|phrase)?|pwd|secret|token|api[_-]?key)(?:[_-]\w+)?["']?\s*[=:]\s*|--password\s+|\bbearer\s+)(?:"[^"]*"|'[^']*'|[^\s&;]+)()`),
	}
})

// ErrorText returns what a record keeps of an error's text: its start, on one
// line, without whatever looks like a password.
func ErrorText(text string) string {
	// Passwords go before the text is cut, which could hide what shows them to be one.
	text = text[:min(len(text), 64*MaxTextBytes)]
	for _, password := range passwords() {
		text = password.ReplaceAllString(text, "${1}***${2}")
	}
	return clip(text)
}

// clip returns the start of text as valid UTF-8 without control characters.
func clip(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	return strings.ToValidUTF8(text[:min(len(text), MaxTextBytes)], "")
}
