package jobsfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits of a file, as written and with its aliases expanded.
const (
	// MaxBytes is the size of the largest file.
	MaxBytes = 2 << 20
	// maxMarks bounds the parser's memory, as each mark starts at most two values.
	maxMarks    = 300_000
	maxDepth    = 32
	maxValues   = 1_000_000
	maxExpanded = 16 << 20
)

// An Error is a fault in a jobs file.
type Error struct {
	File string
	// Line counts from 1; it is zero if no line is to blame.
	Line int
	Text string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %s", e.File, e.Text)
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Text)
}

func (f *File) errorf(line int, format string, args ...any) error {
	return &Error{f.path, line, fmt.Sprintf(format, args...)}
}

// document returns the one YAML document in r, if it is within the limits.
func (f *File) document(r io.Reader) (*yaml.Node, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxBytes {
		return nil, f.errorf(0, "the file is over the limit of %d MiB; split its jobs among several processes", MaxBytes>>20)
	}
	marks := 0
	for _, mark := range []byte(",:-?[{") {
		marks += bytes.Count(text, []byte{mark})
	}
	if marks > maxMarks {
		return nil, f.errorf(0, "the file is over the limit of %d of the marks , : - ? [ {; split its jobs among several processes", maxMarks)
	}
	docs, err := parse(text)
	switch {
	case isCrontab(text):
		return nil, f.errorf(0, "this looks like a crontab, not YAML; convert it with \"shedlock import %s > jobs.yaml\"", f.path)
	case err != nil:
		return nil, f.syntaxError(text, err)
	case len(docs) == 0:
		return nil, f.errorf(1, "the file is empty; it needs a list under \"jobs:\"")
	case len(docs) > 1:
		return nil, f.errorf(docs[1].Line, "a second YAML document starts here; put all jobs in one list")
	}
	root := docs[0].Content[0]
	return root, f.measure(root, 1, new(size))
}

// isCrontab reports whether text lacks the key "jobs", and has a line that starts
// with a schedule.
func isCrontab(text []byte) bool {
	return !regexp.MustCompile(`(?im)(^|[{,\x{feff}])[ \t]*["']?jobs["']?[ \t]*:`).Match(text) &&
		regexp.MustCompile(`(?m)^[ \t\x{feff}]*(@[a-z]+|[\d*][\d*,/-]*([ \t]+[\w*,/-]+){4})[ \t]+\S`).Match(text)
}

// parse returns the first two documents that are not empty.
func parse(text []byte) (docs []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); len(docs) < 2; {
		doc := new(yaml.Node)
		if err := decoder.Decode(doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if doc.Content[0].Tag != "!!null" {
			docs = append(docs, doc)
		}
	}
	return docs, nil
}

// syntaxError blames the first line with which the text fails in that way. The
// parser names no line for some faults, and the enclosing block's for others.
func (f *File) syntaxError(text []byte, fault error) error {
	ends := []int{0}
	for line := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	line := sort.Search(len(ends)-1, func(lines int) bool {
		_, err := parse(text[:ends[lines]])
		return err != nil && err.Error() == fault.Error()
	})
	problem := regexp.MustCompile(`^yaml: (line \d+: )?`).ReplaceAllString(fault.Error(), "")
	// A value with no true space before it goes wrong only on the next line.
	near := string(text[ends[max(0, line-2)]:ends[line]])
	remedy := `indent evenly, and put quotes around a value that starts with * or @ or contains ": "`
	switch {
	case strings.Contains(problem, "max depth"):
		return f.tooDeep(line)
	case strings.Contains(problem, "UTF-") || strings.Contains(problem, "control characters"):
		remedy = "save the file as plain text in UTF-8"
	case strings.Contains(near, "```"):
		remedy = "remove the Markdown fence (```)"
	case strings.Contains(near, "\u00a0"):
		remedy = "replace the no-break space (U+00A0) on this line or the one before with a plain one"
	case strings.Contains(near, "\n\t"):
		remedy = "indent with spaces, not tabs"
	}
	return f.errorf(line, "bad YAML: %.200s; %s", problem, remedy)
}

func (f *File) tooDeep(line int) error {
	return f.errorf(line, "the file is nested beyond the limit of %d levels", maxDepth)
}

type size struct{ values, bytes int }

// measure walks n as if its aliases were expanded, and stops at the first
// limit. Later walks are therefore bounded, and meet no cycle.
func (f *File) measure(n *yaml.Node, depth int, total *size) error {
	total.values++
	total.bytes += len(n.Value)
	switch {
	case depth > maxDepth:
		return f.tooDeep(n.Line)
	case total.values > maxValues || total.bytes > maxExpanded:
		return f.errorf(n.Line, "with its aliases expanded, the file is over the limit of %d values or %d MiB", maxValues, maxExpanded>>20)
	case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!"):
		return f.errorf(n.Line, "YAML takes a word that starts with ! for a tag and drops it; put the value in quotes")
	case n.Kind == yaml.AliasNode:
		return f.measure(n.Alias, depth+1, total)
	}
	for _, child := range n.Content {
		if err := f.measure(child, depth+1, total); err != nil {
			return err
		}
	}
	return nil
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// An entry is a key of a mapping and its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// entries returns a mapping's entries, then those that it merges with "<<" and
// does not override. Keys that are the same after fold are one key.
func (f *File) entries(n *yaml.Node, what string, fold func(string) string) ([]entry, error) {
	if n = resolve(n); n.Kind != yaml.MappingNode {
		return nil, f.errorf(n.Line, "%s must be a mapping, with lines of \"key: value\"", what)
	}
	var list []entry
	var merged []*yaml.Node
	lines := make(map[string]int)
	for i := 0; i < len(n.Content); i += 2 {
		key, value := resolve(n.Content[i]), resolve(n.Content[i+1])
		switch first, twice := lines[fold(key.Value)]; {
		case twice:
			return nil, f.errorf(key.Line, "%.64q is given twice, first on line %d; does a job lack its \"- \"?", key.Value, first)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = value.Content
		case key.Tag == "!!merge":
			merged = []*yaml.Node{value}
		default:
			list = append(list, entry{key.Value, key.Line, value})
		}
		lines[fold(key.Value)] = key.Line
	}
	for _, source := range merged {
		more, err := f.entries(source, "what << merges", fold)
		if err != nil {
			return nil, err
		}
		for _, e := range more {
			if _, overridden := lines[fold(e.key)]; !overridden {
				list, lines[fold(e.key)] = append(list, e), e.line
			}
		}
	}
	return list, nil
}
