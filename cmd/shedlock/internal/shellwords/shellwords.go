// Package shellwords splits a POSIX shell line into words and operators. It
// knows enough to name a job and to warn of mistakes; only a shell runs the line.
package shellwords

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// token matches, in this order: a comment, a redirection, an operator and a word.
var token = regexp.MustCompile(`(?s)(#[^\n]*)|(\d*[<>][<>&|]?|&>>?)|(&&|\|\||[;&|()\n])|` +
	`((?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\(\(.*?\)\)|\$\([^)]*\)|` + "`[^`]*`" + `|[^\s;&|()<>])+)`)

var (
	assignment = regexp.MustCompile(`^\w+=`)
	literal    = regexp.MustCompile(`^[\pL\d_./+@-]+$`)
)

// A Line is a parsed shell line.
type Line struct {
	// Commands holds the words of each simple command, as typed, without
	// redirections.
	Commands [][]string
	// Background is set if the line starts something with "&".
	Background bool

	bashRedirect bool
}

// RedirectsInBackground reports whether the line has "&>", and shell may read
// that as "&" followed by ">". To bash it redirects both streams.
func (l Line) RedirectsInBackground(shell string) bool {
	return l.bashRedirect && (path.Base(shell) == "sh" || path.Base(shell) == "dash")
}

// Parse splits text. It stops at a here-document, whose lines are not commands.
func Parse(text string) Line {
	var line Line
	var words []string
	redirected := false
	for _, match := range token.FindAllStringSubmatch(text, -1) {
		redirection, operator, word := match[2], match[3], match[4]
		if strings.HasSuffix(redirection, "<<") {
			break
		}
		line.Background = line.Background || operator == "&"
		line.bashRedirect = line.bashRedirect || strings.HasPrefix(redirection, "&>")
		if word != "" && !redirected {
			words = append(words, word)
		} else if operator != "" && words != nil {
			line.Commands, words = append(line.Commands, words), nil
		}
		redirected = redirection != ""
	}
	if words != nil {
		line.Commands = append(line.Commands, words)
	}
	return line
}

// IsAssignment reports whether word has the form NAME=value.
func IsAssignment(word string) bool { return assignment.MatchString(word) }

// IsLiteral reports whether a shell takes word as it stands.
func IsLiteral(word string) bool { return literal.MatchString(word) }

var builtins = strings.Fields(`! . : [ [[ { } alias break case cd command continue declare do done echo elif else esac
	eval exec exit export false fi for function if kill let local printf pwd read readonly return set shopt source test
	then time trap true type ulimit umask unset until wait while`)

// IsBuiltin reports whether a shell handles word itself, with no program of that name.
func IsBuiltin(word string) bool { return slices.Contains(builtins, word) }
