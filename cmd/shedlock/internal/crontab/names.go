package crontab

import (
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/shellwords"
)

// maxName leaves room for a number within the 64 characters of an SQL store.
const maxName = 48

var (
	// launcher matches the programs that say less about a job than their arguments do.
	launcher = regexp.MustCompile(`^(env|exec|nice|ionice|nohup|timeout|time|flock|chronic|sudo|run-parts|` +
		`(ba|da|z)?sh|(php|python|perl|ruby|node|java)[\d.]*)$`)
	// launcherArgument matches a flag, a number and a lock file.
	launcherArgument = regexp.MustCompile(`^-|^[\d.]+[smhd]?$|\.lock$`)
	extension        = regexp.MustCompile(`\.(sh|bash|php|py|pl|rb|js|jar)$`)
	notInName        = regexp.MustCompile(`[^\pL\d_]+`)
)

// A namer gives out distinct names. It holds the latest number given to each.
type namer map[string]int

// name names a command after the first program that does its work:
// "cd /srv && nice php bin/Report.php --all" is "report". Arguments stay out of
// it, as they may be secret and a name is public.
func (used namer) name(command string) string {
	base := "job"
	for _, words := range shellwords.Parse(command).Commands {
		if len(words) > 1 && words[0] == "{" {
			words = words[1:]
		}
		if name := programName(words); name != "" {
			if base = name; !shellwords.IsBuiltin(words[0]) && name != "sleep" {
				break
			}
		}
	}
	name := base
	for used[name] > 0 {
		used[base]++
		name = base + "-" + strconv.Itoa(used[base])
	}
	used[name] = 1
	return name
}

func programName(words []string) string {
	program := ""
	for _, word := range words {
		// A quoted argument of a launcher is often a script's text.
		if program != "" && strings.ContainsAny(word, " \t(") {
			break
		}
		if shellwords.IsAssignment(word) || launcherArgument.MatchString(word) {
			continue
		}
		// Some stores ignore the case of a name.
		if program = strings.ToLower(path.Base(strings.Trim(word, `"'`))); !launcher.MatchString(program) {
			break
		}
	}
	name := []rune(notInName.ReplaceAllString(extension.ReplaceAllString(program, ""), "-"))
	return strings.Trim(string(name[:min(len(name), maxName)]), "-")
}
