// Package jobsfile reads the YAML file of "shedlock schedule".
package jobsfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/zones"
	"github.com/shedlock-go/shedlock/schedule"
)

// A File is a jobs file whose keys and values are well formed. Whether they fit
// together shows in [File.AddTo].
type File struct {
	// Options are the scheduler's settings.
	Options []schedule.Option
	Jobs    []*Job

	path, url string
	urlLine   int
	zones     map[string]*time.Location
}

// A Job is a job without its task, and the command that the task must run.
type Job struct {
	schedule.Job
	Command process.Command
	// lines has the line of each key.
	lines map[string]int
}

// Read parses r, which errors call path. A fault in it is an [*Error].
func Read(path string, r io.Reader) (*File, error) {
	f := &File{path: path, zones: make(map[string]*time.Location)}
	root, err := f.document(r)
	if err != nil {
		return nil, err
	}
	var limit int
	var grace time.Duration
	lines, err := f.readMapping(root, "the file", map[string]reader{
		"url":            scalar(&f.url, text),
		"max_concurrent": scalar(&limit, count),
		"shutdown_grace": scalar(&grace, shedlock.ParseDuration),
		"jobs":           f.readJobs,
	})
	if err != nil {
		return nil, err
	}
	if len(f.Jobs) == 0 {
		return nil, f.errorf(cmp.Or(lines["jobs"], root.Line), "there are no jobs; list them under \"jobs:\"")
	}
	f.urlLine, f.Options = lines["url"], []schedule.Option{schedule.WithMaxConcurrent(limit)}
	if lines["shutdown_grace"] != 0 {
		f.Options = append(f.Options, schedule.WithGrace(grace))
	}
	return f, nil
}

func (f *File) readJobs(n *yaml.Node) error {
	if n.Kind != yaml.SequenceNode {
		return errors.New("it must be a list, with \"- name: ...\" for each job")
	}
	named := make(map[string]int)
	for _, item := range n.Content {
		j, err := f.readJob(item)
		if err != nil {
			return err
		}
		if first, taken := named[j.Name]; taken {
			return f.errorf(j.lines["name"], "duplicate name %.64q, first used on line %d; give each job its own", j.Name, first)
		}
		named[j.Name], f.Jobs = j.lines["name"], append(f.Jobs, j)
	}
	return nil
}

func (f *File) readJob(n *yaml.Node) (j *Job, err error) {
	j = &Job{Command: process.Command{Grace: process.DefaultGrace}}
	j.lines, err = f.readMapping(n, "a job", map[string]reader{
		"name":          scalar(&j.Name, text),
		"cron":          scalar(&j.Cron, text),
		"zone":          scalar(&j.Zone, f.zone),
		"fixed_rate":    scalar(&j.FixedRate, positive),
		"fixed_delay":   scalar(&j.FixedDelay, positive),
		"at_most_for":   scalar(&j.AtMostFor, positive),
		"at_least_for":  scalar(&j.AtLeastFor, shedlock.ParseDuration),
		"keep_alive":    scalar(&j.KeepAlive, positive),
		"initial_delay": scalar(&j.InitialDelay, shedlock.ParseDuration),
		"jitter":        scalar(&j.Jitter, shedlock.ParseDuration),
		"catch_up":      scalar(&j.CatchUp, count),
		"overlap":       scalar(&j.Overlap, count),
		"local":         scalar(&j.Local, boolean),
		"grace":         scalar(&j.Command.Grace, shedlock.ParseDuration),
		"dir":           scalar(&j.Command.Dir, text),
		"command":       j.readCommand,
		"env":           func(n *yaml.Node) error { return f.readEnv(n, &j.Command) },
	})
	if err != nil {
		return nil, err
	}
	for _, key := range []string{"name", "command"} {
		if j.lines[key] == 0 {
			return nil, f.errorf(n.Line, "this job has no %s; add \"%[1]s: ...\"", key)
		}
	}
	j.Command.Lock = shedlock.Config{Name: j.Name, AtMostFor: j.AtMostFor, KeepAlive: j.KeepAlive}
	return j, nil
}

// zone lets the jobs of one zone share its tables.
func (f *File) zone(name string) (zone *time.Location, err error) {
	if f.zones[name] == nil {
		f.zones[name], err = zones.Load(name)
	}
	return f.zones[name], err
}

func (j *Job) readCommand(n *yaml.Node) error {
	if n.Kind != yaml.SequenceNode {
		return scalar(&j.Command.Script, text)(n)
	}
	for _, item := range n.Content {
		arg, err := literal(item)
		if err != nil {
			return err
		}
		j.Command.Args = append(j.Command.Args, arg)
	}
	if len(j.Command.Args) == 0 || j.Command.Args[0] == "" {
		return errors.New("the list must start with a program")
	}
	return nil
}

func (f *File) readEnv(n *yaml.Node, c *process.Command) error {
	entries, err := f.entries(n, "env", func(name string) string { return name })
	if err != nil {
		return err
	}
	for _, e := range entries {
		value, err := literal(e.value)
		if e.key == "" || strings.ContainsAny(e.key, "=\x00") {
			err = errors.New("write each variable as \"NAME: value\"")
		}
		if err != nil {
			return f.errorf(e.line, "env: %v", err)
		}
		c.Env = append(c.Env, e.key+"="+value)
	}
	return nil
}

// URL returns the store's URL, if the file has one, with ${NAME} and $NAME
// replaced from the environment.
func (f *File) URL() (url string, err error) {
	url = regexp.MustCompile(`\$\{\w+\}|\$\w*`).ReplaceAllStringFunc(f.url, func(ref string) string {
		value := os.Getenv(strings.Trim(ref, "${}"))
		switch {
		case value != "" || err != nil:
		case strings.HasSuffix(ref, "}") || ref == f.url:
			err = f.errorf(f.urlLine, "url: the variable %s is unset or empty; set it, or give --url", ref)
		default:
			// This may be part of a password, so it is not shown.
			err = f.errorf(f.urlLine, "url: a $ starts no variable that is set; write a variable as ${NAME} and a dollar sign as %%24")
		}
		return value
	})
	return url, err
}

// BadURL places an error about the file's URL.
func (f *File) BadURL(err error) error {
	return f.errorf(f.urlLine, "url: %s", strings.TrimPrefix(err.Error(), "shedlock: "))
}

// AddTo adds the jobs to s, with run as their task. A job that s refuses is an
// [*Error].
func (f *File) AddTo(s *schedule.Scheduler, run func(context.Context, *process.Command) error) error {
	for _, j := range f.Jobs {
		spec := j.Job
		spec.Task = func(ctx context.Context) error { return run(ctx, &j.Command) }
		if err := s.Add(spec); err != nil {
			return f.refused(j, err)
		}
	}
	return nil
}

// refused puts the scheduler's error in the file's terms, at the line of the
// first key that it mentions.
func (f *File) refused(j *Job, err error) error {
	line := 0
	if _, err := schedule.Cron(j.Cron, j.Zone); err != nil {
		line = j.lines["cron"]
	}
	fields := regexp.MustCompile(`"(\\.|[^"\\])*"|\b(At(Most|Least)For|KeepAlive|Cron|Zone|Fixed(Rate|Delay)|InitialDelay|Jitter|CatchUp|Overlap|Local)\b`)
	message := strings.TrimPrefix(err.Error(), fmt.Sprint(shedlock.ErrConfig, ": "))
	message = fields.ReplaceAllStringFunc(message, func(field string) string {
		if field[0] == '"' {
			return field
		}
		key := strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(field, "_$0"))
		line = cmp.Or(line, j.lines[key])
		return key
	})
	return f.errorf(cmp.Or(line, j.lines["name"]), "%s", message)
}
