package crontab

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

const header = `# Made by "shedlock import". A job's name is its lock: give every node the same
# names, and give different jobs on one store different names.
`

// write returns the jobs file, with the crontab's last comments at its end. It
// gives up once the file is over limit.
func write(jobs []job, comments []string, limit int) string {
	var b strings.Builder
	b.WriteString(header)
	shared := common(jobs, func(j *job) []pair { return j.shared })
	env := common(jobs, func(j *job) []pair { return j.env })
	if len(shared)+len(env) > 0 {
		b.WriteString("defaults:\n")
		writeKeys(&b, "  ", shared, env)
	}
	b.WriteString("jobs:\n")
	for i := 0; i < len(jobs) && b.Len() <= limit; i++ {
		j := &jobs[i]
		writeComments(&b, j.comments...)
		if j.dropped != "" {
			writeComments(&b, fmt.Sprintf("# Line %d is not carried over: %s", j.line, j.dropped), "# "+j.text)
			continue
		}
		fmt.Fprintf(&b, "  - %s: %s\n", j.own[0].name, j.own[0].value)
		writeKeys(&b, "    ", append(j.own[1:], without(j.shared, shared)...), without(j.env, env))
	}
	writeComments(&b, comments...)
	return b.String()
}

// common returns the pairs that all jobs have.
func common(jobs []job, pairsOf func(*job) []pair) (all []pair) {
	first := true
	for i := range jobs {
		switch j := &jobs[i]; {
		case j.dropped != "":
		case first:
			all, first = pairsOf(j), false
		default:
			all = without(all, without(all, pairsOf(j)))
		}
	}
	return all
}

func without(pairs, unwanted []pair) []pair {
	drop := make(map[pair]bool, len(unwanted))
	for _, p := range unwanted {
		drop[p] = true
	}
	return slices.DeleteFunc(slices.Clone(pairs), func(p pair) bool { return drop[p] })
}

func writeKeys(b *strings.Builder, indent string, keys, env []pair) {
	for _, key := range keys {
		fmt.Fprintf(b, "%s%s: %s\n", indent, key.name, key.value)
	}
	if len(env) > 0 {
		fmt.Fprintf(b, "%senv:\n", indent)
	}
	for _, v := range env {
		fmt.Fprintf(b, "%s  %s: %s\n", indent, quote(v.name), quote(v.value))
	}
}

// writeComments blanks what is not printable, as YAML has several line breaks
// that would end the comment.
func writeComments(b *strings.Builder, comments ...string) {
	for _, comment := range comments {
		fmt.Fprintf(b, "  %s\n", strings.Map(func(r rune) rune {
			if unprintable(r) {
				return ' '
			}
			return r
		}, comment))
	}
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

// quote returns YAML, on one line, for the text s.
func quote(s string) string {
	// Go's escapes are YAML's too. A bare << would be the merge key.
	if strings.ContainsFunc(s, unprintable) || s == "<<" {
		return strconv.Quote(s)
	}
	text, _ := yaml.Marshal(s) // Any string can be marshalled.
	return strings.TrimSuffix(string(text), "\n")
}

func quoteList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		// Within brackets, more characters have a meaning.
		if quoted[i] = quote(item); quoted[i] == item && strings.ContainsAny(item, ",[]{}:?") {
			quoted[i] = strconv.Quote(item)
		}
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
