// Shedlock runs a command on one node of many, under a lock in a store that the
// nodes share, and lets an operator see and manage those locks.
//
// Run "shedlock help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	_ "github.com/shedlock-go/shedlock/cmd/shedlock/internal/quickstart"
	_ "github.com/shedlock-go/shedlock/providers/all"
)

// The command's own exit codes; the last three are those of sysexits.h.
const (
	exitFailure = 1
	exitUsage   = 64
	exitStore   = 69
	exitLost    = 75
)

// A quietExit ends the process with that code and no message.
type quietExit int

func (q quietExit) Error() string { return fmt.Sprintf("exit code %d", int(q)) }

// A codedError is an error whose exit code its chain does not tell.
type codedError struct {
	error
	code int
}

func (e codedError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return codedError{fmt.Errorf(format, args...), exitUsage}
}

func main() {
	// The client has one logger for the whole process, which prints by default.
	logging.Disable()
	root, parsed := newRoot(), false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	cmd, err := root.ExecuteContextC(context.Background())
	if err != nil && !parsed {
		err = usagef("%w\nSee '%s --help'.", err, cmd.CommandPath())
	}
	code, quiet := exitCode(err)
	if !quiet {
		printError(err)
	}
	stderr.flush()
	if exit, ok := errors.AsType[*process.ExitError](err); ok && exit.Keyboard {
		process.PassOnInterrupt()
	}
	os.Exit(code)
}

// printError starts with the program's name, as the library's errors do by themselves.
func printError(err error) {
	const prefix = "shedlock: "
	if !strings.HasPrefix(err.Error(), prefix) {
		err = fmt.Errorf(prefix+"%w", err)
	}
	fmt.Fprintln(stderr, err)
}

// exitCode also reports whether the code says all that there is to say.
func exitCode(err error) (code int, quiet bool) {
	var (
		exit      *process.ExitError
		start     *process.StartError
		interrupt process.Interrupt
		store     *shedlock.StoreError
		coded     codedError
		silent    quietExit
	)
	switch {
	case err == nil:
		return 0, true
	case errors.As(err, &silent):
		return int(silent), true
	case errors.Is(err, shedlock.ErrLost):
		return exitLost, false
	case errors.As(err, &exit):
		return exit.Code, !errors.Is(err, process.ErrLeftovers)
	case errors.Is(err, process.ErrLeftovers):
		return exitLost, false
	case errors.As(err, &start):
		return start.Code, false
	case errors.As(err, &interrupt):
		return 128 + int(interrupt.Signal), !errors.Is(err, process.ErrCutShort)
	case errors.Is(err, shedlock.ErrConfig):
		return exitUsage, false
	case errors.As(err, &coded):
		return coded.code, false
	case errors.As(err, &store):
		return exitStore, false
	}
	return exitFailure, false
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "shedlock",
		Short: "Run a command on one node of many",
		Long: `Shedlock runs a command on one node of many, under a lock in a store that the
nodes share. Java nodes that use ShedLock can share it too.

--url or --url-file, or else SHEDLOCK_URL or SHEDLOCK_URL_FILE, names the store:

  mysql://user:password@host:3306/db       redis://host:6379
  postgres://user:password@host:5432/db    mongodb://host/db
  sqlite:PATH                              etcd://host1:2379,host2:2379
  dynamodb://TABLE?region=REGION           zookeeper://host1:2181/shedlock
  kubernetes: (in a pod)                   kubernetes://NAMESPACE?context=NAME
  hazelcast://host1:5701?cluster=dev       nats://host1:4222,host2:4222

Durations are written as 90s, 1h30m, 1d or PT20M. A bare number is milliseconds.`,
		Example: `  export SHEDLOCK_URL=postgres://app:password@db/app
  shedlock doctor
  shedlock run --name report --once-per 1h -- ./report.sh
  shedlock schedule jobs.yaml
  shedlock list`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// Cobra would refuse to run on Windows when Explorer starts it, as at log-on.
	cobra.MousetrapHelpText = ""
	store := newStoreFlag(root)
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.AddCommand(newRun(store), newSchedule(store), newImport(), newRunNow(store), newNext(),
		newList(store), newHistory(store), newPause(store), newUnlock(store), newPrune(store), newDoctor(store), newSchema())
	return root
}

// release is set by the linker, in the archives and the image.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
