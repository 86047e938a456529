package jobsfile

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/shellwords"
	"github.com/shedlock-go/shedlock/schedule"
)

// Check returns an [*Error] for the first job that a scheduler on exec would
// refuse. It does not touch the store.
func (f *File) Check(exec *shedlock.Executor) error {
	trial := schedule.New(exec, f.Options()...)
	for _, j := range f.Jobs {
		spec := j.Job
		spec.Task = func(context.Context) error { return nil }
		if err := trial.Add(spec); err != nil {
			return f.refused(j, err)
		}
	}
	return nil
}

// refused places the scheduler's error at the first key that it mentions.
func (f *File) refused(j *Job, err error) error {
	text, keys := inFileTerms(err)
	if j.Trigger() == nil && j.Cron != schedule.Disabled {
		keys = slices.Insert(keys, 0, "cron")
	}
	line := 0
	for _, key := range append(keys, "name") {
		line = cmp.Or(line, j.lines[key])
	}
	return f.errorf(line, "%s", text)
}

// Reword puts an error about the jobs' settings in the file's terms.
func (f *File) Reword(err error) error {
	text, _ := inFileTerms(err)
	return f.errorf(0, "%s", text)
}

// inFileTerms returns err's text with a key for each field of Go, and those keys.
func inFileTerms(err error) (text string, keys []string) {
	config, ok := errors.AsType[*shedlock.ConfigError](err)
	if !ok {
		return err.Error(), nil
	}
	text = config.Describe(func(field shedlock.Field) string {
		key := strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(string(field), "_$0"))
		keys = append(keys, key)
		return key
	})
	return text, keys
}

// CheckUser returns an [*Error] if this process cannot run j as its user.
func (f *File) CheckUser(j *Job) error {
	if j.Command.User == nil {
		return j.unknownUser
	}
	if err := (&process.Command{User: j.Command.User}).Check(); err != nil {
		return f.errorf(j.lines["user"], "user: %v", err)
	}
	return nil
}

// Warnings returns an [*Error] for each likely mistake in an enabled job. Some
// depend on this host, which need not be one that runs the jobs.
func (f *File) Warnings() (warnings []error) {
	seen := make(map[Error]bool)
	for _, j := range f.Jobs {
		if !j.Enabled {
			continue
		}
		j.lint(func(key, text string) {
			// A mistake in the defaults is in every job.
			if w := (Error{f.path, j.lines[key], key + ": " + text}); !seen[w] {
				seen[w], warnings = true, append(warnings, &w)
			}
		})
	}
	return warnings
}

func (j *Job) lint(warn func(key, text string)) {
	for _, entry := range slices.Backward(j.Command.Env) {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			if strings.Contains(path, "$") {
				warn("env", "the $ in PATH is not expanded; write out each directory")
			}
			break
		}
	}
	if _, err := os.Stat(cmp.Or(j.Command.Dir, ".")); err != nil {
		warn("dir", err.Error())
		return
	}
	lintCommand(j.Command, func(text string) { warn("command", text) })
	if j.OnFailure.Given() {
		lintCommand(j.Hook(j.OnFailure), func(text string) { warn("on_failure", text) })
	}
	if j.OnSuccess.Given() {
		lintCommand(j.Hook(j.OnSuccess), func(text string) { warn("on_success", text) })
	}
}

func lintCommand(c process.Command, warn func(string)) {
	err := c.Check()
	shell := filepath.Base(cmp.Or(c.Shell, "sh"))
	if c.Script != "" && runtime.GOOS != "windows" && slices.Contains([]string{"sh", "dash", "bash", "zsh", "ksh"}, shell) {
		line := shellwords.Parse(c.Script)
		if line.RedirectsInBackground(shell) {
			warn(`under /bin/sh, "&>" may not redirect but start the command in the background; write ">FILE 2>&1", or set "shell: /bin/bash"`)
		}
		if line.Background && !slices.ContainsFunc(line.Commands, func(words []string) bool { return words[0] == "wait" }) {
			warn(`what "&" starts is ended when the shell exits; leave it out, or end with "wait"`)
		}
		if err == nil {
			err = findPrograms(c, line)
		}
	}
	if err != nil {
		warn(err.Error())
	}
}

// findPrograms looks up the programs of a shell line, up to the first word whose
// effect only the shell knows.
func findPrograms(c process.Command, line shellwords.Line) error {
	for _, words := range line.Commands {
		for len(words) > 1 && (words[0] == "exec" || shellwords.IsAssignment(words[0]) && !strings.HasPrefix(words[0], "PATH=")) {
			words = words[1:]
		}
		switch program := words[0]; {
		case program == "cd" && len(words) == 2 && filepath.IsAbs(words[1]) && shellwords.IsLiteral(words[1]):
			c.Dir = words[1]
		case program == "echo" || program == "printf" || program == "set":
		case shellwords.IsBuiltin(program) || !shellwords.IsLiteral(program):
			return nil
		default:
			c.Args = []string{program}
			if err := c.Check(); err != nil {
				return err
			}
		}
	}
	return nil
}
