// Package crontab turns a crontab into a jobs file. It reads the crontab as
// Debian's cron does, and also heeds CRON_TZ.
package crontab

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shedlock-go/shedlock"
)

// The limits of a crontab.
const (
	maxBytes     = 1 << 20
	maxJobs      = 10_000
	maxVariables = 1000
	// maxErrors keeps a file that is no crontab from flooding the terminal.
	maxErrors = 10
)

var (
	variableLine = regexp.MustCompile(`^(?:"([^"=]+)"|'([^'=]+)'|([^ \t="']+))[ \t]*=[ \t]*(.*)$`)
	accountName  = regexp.MustCompile(`^[\pL\d_][\pL\d_.@-]*\$?$`)
)

// A Table is a parsed crontab.
type Table struct {
	path    string
	entries []entry
	// comments are those since the last entry.
	comments []string
	// env holds the variables so far. Entries share it, so it is copied to change it.
	env []pair
}

// An entry is a line that runs a command.
type entry struct {
	line int
	// text is the line as typed, and comments are those above it.
	text     string
	comments []string
	// cron is the schedule in the scheduler's dialect. If there is none, dropped
	// says why.
	cron, dropped        string
	user, command, stdin string
	env                  []pair
}

// A pair is a variable, or a key of the jobs file, and its value.
type pair struct{ name, value string }

func lookup(pairs []pair, name string) string {
	if i := index(pairs, name); i >= 0 {
		return pairs[i].value
	}
	return ""
}

func index(pairs []pair, name string) int {
	return slices.IndexFunc(pairs, func(p pair) bool { return p.name == name })
}

// Parse reads a crontab, which errors call path. A system crontab has a user
// between the schedule and the command. The error names each bad line.
func Parse(path string, r io.Reader, system bool) (*Table, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s: the crontab is over the limit of %d MiB; split it", path, maxBytes>>20)
	}
	t := &Table{path: path}
	var errs []error
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff"))
	for i, line := range strings.Split(text, "\n") {
		if err := t.parseLine(i+1, strings.TrimLeft(line, " \t"), system); err != nil {
			if errs = append(errs, fmt.Errorf("%s:%d: %w", path, i+1, err)); len(errs) == maxErrors {
				break
			}
		}
	}
	return t, errors.Join(errs...)
}

func (t *Table) parseLine(number int, line string, system bool) error {
	switch {
	case line == "":
		return nil
	case line[0] == '#':
		t.comments = append(t.comments, line)
		return nil
	case !utf8.ValidString(line) || strings.ContainsRune(line, 0):
		return errors.New("this line is not text in UTF-8; save the file in that encoding")
	}
	if parts := variableLine.FindStringSubmatch(line); parts != nil {
		return t.setVariable(parts[1]+parts[2]+parts[3], parts[4])
	}
	if len(t.entries) == maxJobs {
		return fmt.Errorf("the crontab is over the limit of %d jobs; split it", maxJobs)
	}
	e, err := parseEntry(line, system)
	if err != nil {
		return err
	}
	e.line, e.env, e.comments = number, t.env, t.comments
	t.entries, t.comments = append(t.entries, e), nil
	return nil
}

func (t *Table) setVariable(name, value string) error {
	if value = strings.TrimRight(value, " \t"); value != "" && (value[0] == '"' || value[0] == '\'') {
		inner, rest, closed := strings.Cut(value[1:], value[:1])
		if !closed || rest != "" {
			return fmt.Errorf("the value of %.64s starts with a quote, so it must end at the next one; a comment needs a line of its own", name)
		}
		// Debian's cron drops trailing blanks even from within quotes.
		value = strings.TrimRight(inner, " \t")
	}
	switch name {
	case "LOGNAME":
		return nil // Cron does not let a crontab change it.
	case "CRON_TZ":
		if _, err := shedlock.ParseZone(value); err != nil {
			return fmt.Errorf("CRON_TZ: %w", err)
		}
	}
	if t.env = with(t.env, pair{name, value}); len(t.env) > maxVariables {
		return fmt.Errorf("the crontab is over the limit of %d variables", maxVariables)
	}
	return nil
}

// with returns a copy of pairs in which p replaces the pair of its name, or comes last.
func with(pairs []pair, p pair) []pair {
	i := index(pairs, p.name)
	if i < 0 {
		return append(slices.Clip(pairs), p)
	}
	pairs = slices.Clone(pairs)
	pairs[i] = p
	return pairs
}

func parseEntry(line string, system bool) (e entry, err error) {
	e.text = line
	first, rest := cutField(line)
	switch {
	case first == "export":
		return e, errors.New("a crontab sets a variable as NAME=value, without export")
	case first[0] == '@':
		e.cron, e.dropped, err = convertMacro(first)
	default:
		texts := [len(fields)]string{first}
		for i := 1; i < len(texts); i++ {
			texts[i], rest = cutField(rest)
		}
		e.cron, e.dropped, err = convertFields(texts)
	}
	if err != nil {
		return e, err
	}
	if system {
		if e.user, rest = cutField(rest); !accountName.MatchString(e.user) || rest == "" {
			return e, errors.New("with --system, a user and a command follow the schedule; for a user's own crontab leave --system out")
		}
	}
	e.command, e.stdin = cutInput(rest)
	switch {
	case strings.TrimSpace(e.command) == "":
		return e, errors.New("there is no command after the schedule")
	case e.command[0] == '*' || e.command[0] == '?':
		return e, errors.New("the schedule has more than five fields; a crontab has none for seconds or years")
	}
	return e, nil
}

// cutField cuts s at its first run of blanks.
func cutField(s string) (field, rest string) {
	if i := strings.IndexAny(s, " \t"); i >= 0 {
		return s[:i], strings.TrimLeft(s[i:], " \t")
	}
	return s, ""
}

// cutInput cuts s at its first % that no backslash escapes. What follows is the
// command's standard input, in which each further % is a line break.
func cutInput(s string) (command, stdin string) {
	end := 0
	for ; end < len(s) && s[end] != '%'; end++ {
		if s[end] == '\\' {
			end++
		}
	}
	if end < len(s) {
		s, stdin = s[:end], inputEscapes.Replace(s[end+1:])
	}
	if stdin != "" && !strings.HasSuffix(stdin, "\n") {
		stdin += "\n"
	}
	command = commandEscapes.Replace(s)
	// A backslash may make a blank part of the last word.
	if trimmed := strings.TrimRight(command, " \t"); !strings.HasSuffix(trimmed, `\`) {
		command = trimmed
	}
	return command, stdin
}

// Cron halves a double backslash in the command, but not in its input.
var (
	commandEscapes = strings.NewReplacer(`\\`, `\`, `\%`, `%`)
	inputEscapes   = strings.NewReplacer(`\%`, `%`, `%`, "\n")
)
