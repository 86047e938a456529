package main

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts this binary on the PATH as "shedlock".
func TestMain(m *testing.M) {
	// Otherwise each process sleeps for a second as it exits.
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	// The tests mostly sleep. The command line can still override this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	testscript.Main(m, map[string]func(){"shedlock": main})
}

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("SHEDLOCK_URL", "sqlite:"+filepath.Join(env.WorkDir, "locks.db"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// "exits CODE PROGRAM ARG..." runs a program and demands that exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				err := ts.Exec(args[1], args[2:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					code, err = exit.ExitCode(), nil
				}
				ts.Check(err)
				if strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit code %d, want %s", code, args[0])
				}
			},
		},
	})
}
