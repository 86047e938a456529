package crontab

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/shellwords"
)

// What cron sets if the crontab does not.
const (
	cronShell = "/bin/sh"
	cronPath  = "/usr/bin:/bin"
)

// mailScript mails a failed run's output through sendmail, as cron does. The
// addresses are its arguments, so that no shell reads them.
const mailScript = `{ printf "To: %s\n" "$1"; [ -z "$2" ] || printf "From: %s\n" "$2"; ` +
	`printf "Subject: Job %s %s\nContent-Type: text/plain; charset=UTF-8\n\n%s\n\n" "$SHEDLOCK_NAME" "$SHEDLOCK_OUTCOME" "$SHEDLOCK_ERROR"; ` +
	`cat; } | PATH=$PATH:/usr/sbin sendmail -i -t`

// A Result is a jobs file and what its reader should know.
type Result struct {
	// YAML is the jobs file, and Jobs is how many it has.
	YAML string
	Jobs int
	// Dropped names the lines that are only comments in the file, and Warnings
	// those that deserve a second look.
	Dropped, Warnings []string
}

// A job is an entry in the terms of the jobs file. The values of own and shared
// are YAML, and those of env are text.
type job struct {
	*entry
	// The keys in shared and env can go to "defaults" if all jobs agree on them.
	own, shared, env []pair
}

// Convert returns the jobs file, which may have up to limit bytes.
func (t *Table) Convert(host Host, limit int) (*Result, error) {
	r, names := new(Result), make(namer)
	jobs := make([]job, len(t.entries))
	for i := range t.entries {
		e := &t.entries[i]
		at := fmt.Sprintf("%s:%d: ", t.path, e.line)
		if jobs[i].entry = e; e.dropped != "" {
			r.Dropped = append(r.Dropped, at+e.dropped)
			continue
		}
		if host.Zone == "" && lookup(e.env, "CRON_TZ") == "" {
			return nil, fmt.Errorf("%sthis host's time zone has no name that can be found; set TZ to it, as in TZ=Europe/Berlin", at)
		}
		r.Jobs++
		jobs[i].fill(names.name(e.command), host, func(warning string) { r.Warnings = append(r.Warnings, at+warning) })
	}
	if r.YAML = write(jobs, t.comments, limit); len(r.YAML) > limit {
		return nil, fmt.Errorf("%s: the jobs file would be over its limit of %d MiB; split the crontab", t.path, limit>>20)
	}
	return r, nil
}

func (j *job) fill(name string, host Host, warn func(string)) {
	variables := j.entry.env
	shell := cmp.Or(lookup(variables, "SHELL"), cronShell)
	j.own = []pair{{"name", quote(name)}, {"cron", `"` + j.cron + `"`}, {"command", quote(j.script(shell, warn))}}
	if j.stdin != "" {
		j.own = append(j.own, pair{"stdin", quote(j.stdin)})
		if strings.Count(j.command, "(") > strings.Count(j.command, ")") || strings.HasSuffix(j.command, "+") {
			warn(`cron ends the command at its first %, and so does this job; write \% for a percent sign`)
		}
	}

	j.env = []pair{{"SHELL", shell}, {"PATH", cronPath}}
	account := cmp.Or(j.user, host.Owner)
	home, known := host.Home(account)
	if j.user != "" {
		// The key "user" sets HOME and LOGNAME.
		j.shared = []pair{{"user", quote(j.user)}}
		if !known {
			warn(fmt.Sprintf("this host has no user %q; each node needs one", j.user))
		}
	} else if known {
		j.env = append(j.env, pair{"HOME", home}, pair{"LOGNAME", account})
	}
	if first, rest := cutField(j.command); j.user == "" && rest != "" {
		if _, isAccount := host.Home(first); isAccount {
			warn(fmt.Sprintf("the command starts with %q, which is a user; if the crontab has a column for the user, give --system", first))
		}
	}
	for _, v := range variables {
		if i := index(j.env[:min(len(j.env), 4)], v.name); i >= 0 {
			j.env[i] = v
		} else {
			j.env = append(j.env, v)
		}
	}

	// Cron starts a command in its HOME, and runs it even if that is missing.
	dir := cmp.Or(lookup(variables, "HOME"), home, "~")
	if dir == home && !host.IsDir(dir) {
		dir = "/"
	}
	zone := cmp.Or(lookup(variables, "CRON_TZ"), host.Zone)
	j.shared = append(j.shared, pair{"zone", quote(zone)}, pair{"shell", quote(shell)}, pair{"dir", quote(dir)})
	if to := lookup(variables, "MAILTO"); to != "" {
		hook := []string{cronShell, "-c", mailScript, "mail", to, lookup(variables, "MAILFROM")}
		j.shared = append(j.shared, pair{"on_failure", quoteList(hook)})
	}
}

// script returns the command. Cron lets background work go on, but the
// scheduler ends it with its shell, so the shell must wait for it.
func (e *entry) script(shell string, warn func(string)) string {
	line := shellwords.Parse(e.command)
	if line.Background || line.RedirectsInBackground(shell) {
		warn(`the command starts work in the background, with & or &>; the job waits for that work, but cannot tell if it fails`)
		return e.command + "\nwait"
	}
	return e.command
}
