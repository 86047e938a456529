package jobsfile

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/zones"
	"github.com/shedlock-go/shedlock/schedule"
)

// A jobReader reads the jobs of one file.
type jobReader struct {
	*File
	defaults Job
	// The readers in keys fill job and command.
	job        Job
	command    Program
	keys       keySet
	lookupUser func(string) (*process.User, error)
	// variables counts the entries of all jobs' env.
	variables int
}

func newJobReader(f *File) *jobReader {
	r := &jobReader{File: f, lookupUser: cached(process.LookupUser)}
	r.defaults = Job{Enabled: true, HookTimeout: defaultHookTimeout, Command: process.Command{Grace: process.DefaultGrace}}
	j := &r.job
	readers := map[string]reader{
		"name":       scalar(&j.Name, text),
		"cron":       scalar(&j.Cron, text),
		"zone":       scalar(&j.Zone, cached(zones.Load)),
		"catch_up":   scalar(&j.CatchUp, count),
		"overlap":    scalar(&j.Overlap, count),
		"retries":    scalar(&j.Retries, count),
		"local":      scalar(&j.Local, boolean),
		"enabled":    scalar(&j.Enabled, boolean),
		"command":    r.command.read,
		"shell":      scalar(&j.Command.Shell, text),
		"user":       scalar(&j.user, text),
		"dir":        scalar(&j.Command.Dir, text),
		"env":        r.readEnv,
		"stdin":      func(n *yaml.Node) (err error) { j.Command.Input, err = literal(n); return err },
		"output":     scalar(&j.Output, output),
		"on_failure": j.OnFailure.readHook,
		"on_success": j.OnSuccess.readHook,
	}
	for _, key := range j.durationKeys() {
		readers[key.name] = scalar(key.value, key.parse)
	}
	r.keys = newKeySet("a job", readers)
	return r
}

// readAll reads the jobs, after the defaults if that is not nil.
func (r *jobReader) readAll(defaults *yaml.Node, items []*yaml.Node) (jobs []*Job, err error) {
	if defaults != nil && defaults.Tag != "!!null" {
		readers := maps.Clone(r.keys.readers)
		for _, key := range []string{"name", "command", "cron", "fixed_rate", "fixed_delay"} {
			delete(readers, key)
		}
		r.job = r.defaults
		if r.job.lines, err = r.readMapping(defaults, newKeySet("defaults", readers)); err != nil {
			return nil, err
		}
		r.defaults = r.job
	}
	named := make(map[string]int)
	for _, item := range items {
		j, err := r.read(item)
		if err != nil {
			return nil, err
		}
		if first, taken := named[j.Name]; taken {
			return nil, r.errorf(j.lines["name"], "duplicate name %.64q, first used on line %d; give each job its own", j.Name, first)
		}
		named[j.Name], jobs = j.lines["name"], append(jobs, j)
	}
	return jobs, nil
}

func (r *jobReader) read(n *yaml.Node) (*Job, error) {
	r.job = r.defaults
	lines, err := r.readMapping(n, r.keys)
	if err != nil {
		return nil, err
	}
	for _, key := range []string{"name", "command"} {
		if lines[key] == 0 {
			return nil, r.errorf(n.Line, "this job has no %s; add \"%[1]s: ...\"", key)
		}
	}
	j := new(r.job)
	j.lines = lines
	for key, line := range r.defaults.lines {
		if lines[key] == 0 && !j.dropDefault(key) {
			lines[key] = line
		}
	}
	j.Cron = strings.TrimSpace(j.Cron)
	j.Enabled = j.Enabled && j.Cron != schedule.Disabled
	c := &j.Command
	c.Script, c.Args = r.command.Script, r.command.Args
	c.Lock = shedlock.Config{Name: j.Name, AtMostFor: j.AtMostFor, KeepAlive: j.KeepAlive}
	return j, r.findUser(j)
}

// dropDefault undoes a default that means nothing for a job of this kind, such as
// a zone for a fixed rate, and reports whether it did.
func (j *Job) dropDefault(key string) bool {
	cron := strings.ToUpper(j.Cron)
	switch {
	case key == "zone" && (cron == "" || strings.Contains(cron, "@EVERY") || strings.Contains(cron, "TZ=")):
		j.Zone = nil
	case key == "catch_up" && j.FixedDelay > 0:
		j.CatchUp = 0
	case key == "overlap" && j.FixedDelay > 0:
		j.Overlap = 0
	case key == "at_most_for" && j.Local:
		j.AtMostFor = 0
	case key == "at_least_for" && j.Local:
		j.AtLeastFor = 0
	case key == "keep_alive" && j.Local:
		j.KeepAlive = 0
	default:
		return false
	}
	return true
}

// findUser looks up the job's account, and the home directory if dir starts with ~.
func (r *jobReader) findUser(j *Job) (err error) {
	c := &j.Command
	if j.user != "" {
		if c.User, err = r.lookupUser(strings.TrimSpace(j.user)); err != nil {
			if j.unknownUser = r.errorf(j.lines["user"], "user: %v", err); j.Enabled {
				return j.unknownUser
			}
			return nil
		}
	}
	if c.Dir != "~" && !strings.HasPrefix(c.Dir, "~/") {
		return nil
	}
	var home string
	if c.User != nil {
		home = c.User.Home
	} else if home, err = os.UserHomeDir(); err != nil {
		return r.errorf(j.lines["dir"], "dir: %v", err)
	}
	c.Dir = filepath.Join(home, c.Dir[1:])
	return nil
}

func (p *Program) read(n *yaml.Node) error {
	if *p = (Program{}); n.Kind != yaml.SequenceNode {
		return scalar(&p.Script, text)(n)
	}
	for _, item := range n.Content {
		arg, err := literal(item)
		if err != nil {
			return err
		}
		p.Args = append(p.Args, arg)
	}
	if len(p.Args) == 0 || p.Args[0] == "" {
		return errors.New("the list must start with a program")
	}
	return nil
}

// readHook takes "" for no hook, which lets a job do without the default one.
func (p *Program) readHook(n *yaml.Node) error {
	if n.Tag == "!!str" && n.Value == "" {
		*p = Program{}
		return nil
	}
	return p.read(n)
}

// readEnv adds to the default variables. Of two with one name, the later counts.
func (r *jobReader) readEnv(n *yaml.Node) error {
	entries, err := r.entries(n, "env", func(name string) string { return name })
	if err != nil {
		return err
	}
	env := slices.Clip(r.job.Command.Env)
	for _, e := range entries {
		value, err := literal(e.value)
		if e.key == "" || strings.ContainsAny(e.key, "=\x00") {
			err = errors.New("write each variable as \"NAME: value\"")
		}
		if err != nil {
			return r.errorf(e.line, "env: %v", err)
		}
		env = append(env, e.key+"="+value)
	}
	if r.variables += len(env); r.variables > maxValues {
		return r.errorf(n.Line, "env: with the defaults added to each job, the file is over the limit of %d values", maxValues)
	}
	r.job.Command.Env = env
	return nil
}
