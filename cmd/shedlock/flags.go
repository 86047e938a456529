package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/urlfile"
	"github.com/shedlock-go/shedlock/providers"
)

// storeFlag is --url and --url-file.
type storeFlag struct {
	url, file string
	changed   func(flag string) bool
}

func newStoreFlag(root *cobra.Command) *storeFlag {
	flags := root.PersistentFlags()
	f := &storeFlag{changed: flags.Changed}
	flags.StringVar(&f.url, "url", "", "the store's `URL` (default $SHEDLOCK_URL)")
	flags.StringVar(&f.file, "url-file", "", "read the store's URL from this `file` (default $SHEDLOCK_URL_FILE)")
	_ = root.MarkPersistentFlagFilename("url-file") // It fails only for an unknown flag.
	return f
}

// given reports whether a flag names the store.
func (f *storeFlag) given() bool { return f.changed("url") || f.changed("url-file") }

// resolve returns the URL that the flags give, or else the fallback, or else the
// one that the environment gives.
func (f *storeFlag) resolve(fallback string) (string, error) {
	url, file, names := f.url, f.file, [...]string{"--url", "--url-file"}
	switch {
	case f.changed("url") && url == "":
		// It is likely an unset variable, and another store would not exclude.
		return "", errors.New("--url is empty; give it a URL or leave it out")
	case f.changed("url-file") && file == "":
		return "", errors.New("--url-file is empty; give it a path or leave it out")
	case !f.given() && fallback != "":
		return fallback, nil
	case !f.given():
		names = [...]string{"SHEDLOCK_URL", "SHEDLOCK_URL_FILE"}
		url, file = os.Getenv(names[0]), os.Getenv(names[1])
	}
	switch {
	case url != "" && file != "":
		return "", fmt.Errorf("both %s and %s name a store; keep one of them", names[0], names[1])
	case url != "":
		return url, nil
	case file == "":
		return "", errors.New("no store is named; give --url or set SHEDLOCK_URL, such as postgres://user:password@host/db")
	}
	url, err := urlfile.Read(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", names[1], err)
	}
	return url, nil
}

// open connects to the store that [storeFlag.resolve] names.
func (f *storeFlag) open(ctx context.Context, fallback string) (providers.Store, error) {
	url, err := f.resolve(fallback)
	if err != nil {
		return nil, codedError{err, exitUsage}
	}
	store, err := providers.Open(ctx, url)
	if err != nil {
		return nil, codedError{err, exitStore}
	}
	return store, nil
}

// with calls use with an executor that logs nothing, as use gets every error.
func (f *storeFlag) with(ctx context.Context, use func(*shedlock.Executor) error) error {
	store, err := f.open(ctx, "")
	if err != nil {
		return err
	}
	defer store.Close()
	return use(shedlock.New(store, shedlock.WithLogger(slog.New(slog.DiscardHandler))))
}

// interrupted returns why ctx ended in place of an error that follows from it.
func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// A duration is a flag that [shedlock.ParseDuration] reads.
type duration struct {
	value *time.Duration
	// positive is set where the library would take zero for "not given".
	positive bool
}

func (d duration) Type() string { return "duration" }

func (d duration) String() string {
	if *d.value == 0 {
		return ""
	}
	return d.value.String()
}

func (d duration) Set(s string) (err error) {
	if *d.value, err = shedlock.ParseDuration(s); err != nil {
		return errors.New(message(err))
	}
	if d.positive && *d.value == 0 {
		return errors.New("it must be above zero")
	}
	return nil
}

// oneArg demands one argument, and says what it is.
func oneArg(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one argument, %s, and got %d", cmd.Name(), what, len(args))
		}
		if strings.TrimSpace(args[0]) == "" {
			return fmt.Errorf("%s takes %s, and it is empty", cmd.Name(), what)
		}
		return nil
	}
}

// inFlagTerms rewords an error about a [shedlock.Config].
func inFlagTerms(err error) error {
	return usagef("%s", strings.NewReplacer(
		"AtMostFor (", "--at-most-for (", "AtLeastFor (", "--at-least-for (", "KeepAlive (", "--keep-alive (",
		"Wait (", "--wait (", "set Name", "give --name", "use AtLeastFor", "use --at-least-for",
	).Replace(err.Error()))
}
