package process

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
)

// environ returns the environment that is the same for each run. Of two entries
// with one name, the later counts.
func (c *Command) environ() []string {
	// This is os.Environ, with PWD set to Dir.
	env := (&exec.Cmd{Dir: c.Dir}).Environ()
	if c.User != nil {
		env = slices.DeleteFunc(env, func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return !strings.HasPrefix(name, "LC_") && !slices.Contains([]string{"PATH", "PWD", "LANG", "LANGUAGE", "TZ"}, name)
		})
		env = append(env, "HOME="+c.User.Home, "USER="+c.User.Name, "LOGNAME="+c.User.Name)
	}
	return append(env, c.Env...)
}

// runVariables returns the entries that describe one run. Each is set, if only to
// nothing, so that none is inherited from a shedlock further out.
func (c *Command) runVariables(lock *shedlock.Lock, tick time.Time, attempt int) []string {
	name, token, instant, date := c.Lock.Name, "", "", ""
	if lock != nil {
		name, token = lock.Name(), strconv.FormatInt(lock.Token(), 10)
	}
	if !tick.IsZero() {
		instant, date = tick.UTC().Format(time.RFC3339Nano), tick.In(cmp.Or(c.Zone, time.UTC)).Format(time.DateOnly)
	}
	return []string{
		"SHEDLOCK_NAME=" + name, "SHEDLOCK_TOKEN=" + token, "SHEDLOCK_TICK=" + instant, "SHEDLOCK_TICK_DATE=" + date,
		"SHEDLOCK_ATTEMPT=" + strconv.Itoa(max(attempt, 1)),
	}
}

// lookPath is [exec.LookPath] for a process that has dir as its working directory
// and env as its environment. A relative result is relative to dir.
func lookPath(program, dir string, env []string) (string, error) {
	if strings.ContainsAny(program, "/"+string(filepath.Separator)) {
		_, err := exec.LookPath(inDir(dir, program))
		return program, err
	}
	for _, folder := range searchPath(env) {
		candidate, err := filepath.Abs(inDir(dir, filepath.Join(folder, program)))
		if err != nil {
			continue
		}
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: program, Err: exec.ErrNotFound}
}

// searchPath returns the folders in which a shell with env would look for a program.
func searchPath(env []string) (folders []string) {
	const windows = runtime.GOOS == "windows"
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); name == "PATH" || windows && strings.EqualFold(name, "PATH") {
			folders = filepath.SplitList(value)
		}
	}
	if windows {
		return append([]string{"."}, folders...)
	}
	return folders
}

// inDir returns what path means to a process that has dir as its working directory.
func inDir(dir, path string) string {
	if dir == "" || filepath.IsAbs(path) {
		return path
	}
	// Join would clean away the slash that makes "./job" a path.
	return dir + string(filepath.Separator) + path
}
