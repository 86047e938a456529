// Package jobsfile reads the YAML file of "shedlock schedule".
package jobsfile

import (
	"cmp"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/urlfile"
	"github.com/shedlock-go/shedlock/schedule"
)

// A File is a jobs file whose keys and values are well formed. Whether they fit
// together shows in [File.Check].
type File struct {
	// Jobs has the disabled jobs too.
	Jobs []*Job
	Settings

	path string
	// lines has the line of each key.
	lines map[string]int
}

// Settings are the keys that a reload cannot change.
type Settings struct {
	MaxConcurrent int
	// ShutdownGrace is negative if it is not given.
	ShutdownGrace time.Duration
	url, urlFile  string
}

// Options returns the settings that are the scheduler's.
func (s Settings) Options() []schedule.Option {
	options := []schedule.Option{schedule.WithMaxConcurrent(s.MaxConcurrent)}
	if s.ShutdownGrace >= 0 {
		options = append(options, schedule.WithGrace(s.ShutdownGrace))
	}
	return options
}

// Load reads the file at path. A fault in it is an [*Error].
func Load(path string) (*File, error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return Read(path, r)
}

// Read parses r, which errors call path. A fault in it is an [*Error].
func Read(path string, r io.Reader) (*File, error) {
	f := &File{path: path, ShutdownGrace: -1}
	root, err := f.document(r)
	if err != nil {
		return nil, err
	}
	var defaults, jobs *yaml.Node
	reading := newJobReader(f)
	f.lines, err = f.readMapping(root, newKeySet("the file", map[string]reader{
		"url":            scalar(&f.url, text),
		"url_file":       scalar(&f.urlFile, text),
		"max_concurrent": scalar(&f.MaxConcurrent, count),
		"shutdown_grace": scalar(&f.ShutdownGrace, duration),
		"output":         scalar(&reading.defaults.Output, output),
		"defaults":       later(&defaults),
		"jobs":           later(&jobs),
	}))
	switch {
	case err != nil:
		return nil, err
	case f.url != "" && f.urlFile != "":
		return nil, f.errorf(f.lines["url_file"], "both url and url_file name a store; keep one of them")
	case jobs != nil && jobs.Kind != yaml.SequenceNode:
		return nil, f.errorf(f.lines["jobs"], "jobs: it must be a list, with \"- name: ...\" for each job")
	case jobs == nil || len(jobs.Content) == 0:
		return nil, f.errorf(cmp.Or(f.lines["jobs"], root.Line), "there are no jobs; list them under \"jobs:\"")
	}
	if f.Jobs, err = reading.readAll(defaults, jobs.Content); err != nil {
		return nil, err
	}
	return f, nil
}

// URL returns the store's URL, if the file has one: the content of url_file, or
// url with ${NAME} and $NAME replaced from the environment.
func (f *File) URL() (url string, err error) {
	if f.urlFile != "" {
		if url, err = urlfile.Read(f.urlFile); err != nil {
			return "", f.BadURL(err)
		}
		return url, nil
	}
	url = regexp.MustCompile(`\$\{\w+\}|\$\w*`).ReplaceAllStringFunc(f.url, func(ref string) string {
		value := os.Getenv(strings.Trim(ref, "${}"))
		switch {
		case value != "" || err != nil:
		case strings.HasSuffix(ref, "}") || ref == f.url:
			err = f.errorf(f.lines["url"], "url: the variable %s is unset or empty; set it, or give --url", ref)
		default:
			// This may be part of a password, so it is not shown.
			err = f.errorf(f.lines["url"], "url: a $ starts no variable that is set; write a variable as ${NAME} and a dollar sign as %%24")
		}
		return value
	})
	return url, err
}

// BadURL places an error about the file's URL.
func (f *File) BadURL(err error) error {
	key := "url"
	if f.urlFile != "" {
		key = "url_file"
	}
	return f.errorf(f.lines[key], "%s: %s", key, strings.TrimPrefix(err.Error(), "shedlock: "))
}
