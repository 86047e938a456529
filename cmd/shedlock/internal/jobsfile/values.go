package jobsfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/shedlock-go/shedlock"
)

// A reader stores the value of one key.
type reader func(*yaml.Node) error

// foldKey makes at_most_for, at-most-for and atMostFor one key.
func foldKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

// A keySet has a reader for each key that a mapping takes.
type keySet struct {
	// what names the mapping in errors.
	what    string
	readers map[string]reader
	// folded gives the key for each result of foldKey.
	folded map[string]string
}

func newKeySet(what string, readers map[string]reader) keySet {
	set := keySet{what, readers, make(map[string]string)}
	for key := range readers {
		set.folded[foldKey(key)] = key
	}
	return set
}

// readMapping hands each value of n to its key's reader, and returns the line of
// each key that it found. Keys that start with "x-" are there to hold anchors.
func (f *File) readMapping(n *yaml.Node, keys keySet) (map[string]int, error) {
	entries, err := f.entries(n, keys.what, foldKey)
	if err != nil {
		return nil, err
	}
	lines := make(map[string]int)
	for _, e := range entries {
		if strings.HasPrefix(e.key, "x-") {
			continue
		}
		key, known := keys.folded[foldKey(e.key)]
		if !known {
			// Without the space, "url:scheme://user:password" can be one key.
			key, _, _ = strings.Cut(e.key, ":")
			return nil, f.errorf(e.line, "unknown key %.64q; %s takes %s", key, keys.what, strings.Join(slices.Sorted(maps.Keys(keys.readers)), ", "))
		}
		lines[key] = e.line
		err := keys.readers[key](e.value)
		if _, placed := errors.AsType[*Error](err); placed {
			return nil, err
		} else if err != nil {
			return nil, f.errorf(e.line, "%s: %s", key, err)
		}
	}
	return lines, nil
}

// later returns a reader that keeps the value, to be read once other keys are known.
func later(to **yaml.Node) reader {
	return func(n *yaml.Node) error {
		*to = n
		return nil
	}
}

// cached returns parse with a memory, for values that many jobs share.
func cached[T any](parse func(string) (T, error)) func(string) (T, error) {
	known := make(map[string]T)
	return func(s string) (value T, err error) {
		value, ok := known[s]
		if !ok {
			if value, err = parse(s); err == nil {
				known[s] = value
			}
		}
		return value, err
	}
}

// literal returns a scalar as it was typed, so that 007 and no stay text.
func literal(n *yaml.Node) (string, error) {
	switch n = resolve(n); {
	case n.Kind != yaml.ScalarNode:
		return "", errors.New("a single value is needed here; put it in quotes if it starts with [ or { or contains \": \"")
	case strings.ContainsRune(n.Value, 0):
		return "", errors.New("it contains a NUL character; remove that")
	}
	return n.Value, nil
}

// scalar returns a reader of a value that must not be empty.
func scalar[T any](to *T, parse func(string) (T, error)) reader {
	return func(n *yaml.Node) error {
		s, err := literal(n)
		if err != nil {
			return err
		}
		if n.Tag == "!!null" && s == "~" {
			return errors.New("YAML reads ~ as no value; put it in quotes, or leave the key out")
		}
		if n.Tag == "!!null" || strings.TrimSpace(s) == "" {
			return errors.New("it has no value; give it one or leave it out")
		}
		*to, err = parse(s)
		return err
	}
}

func text(s string) (string, error) { return s, nil }

func duration(s string) (time.Duration, error) {
	d, err := shedlock.ParseDuration(s)
	if err != nil {
		return 0, fmt.Errorf("bad duration %.64q: %w", s, errors.Unwrap(err))
	}
	return d, nil
}

// positive reads a duration for which the library takes zero as "not given".
func positive(s string) (time.Duration, error) {
	d, err := duration(s)
	if err == nil && d == 0 {
		err = errors.New("it must be above zero")
	}
	return d, err
}

func count(s string) (int, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(s), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%.64q is not a whole number, such as 1", s)
	}
	return int(n), nil
}

func boolean(s string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(s)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%.64q is neither true nor false", s)
}

func output(s string) (Output, error) {
	if o := Output(strings.ToLower(strings.TrimSpace(s))); o == OutputLog || o == OutputRaw {
		return o, nil
	}
	return "", fmt.Errorf("%.64q is neither log nor raw", s)
}
