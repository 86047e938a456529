package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
)

// storeFlag is --url.
type storeFlag struct {
	url   string
	given func() bool
}

// open connects to the store of --url, of the fallback or of SHEDLOCK_URL.
func (f *storeFlag) open(ctx context.Context, fallback string) (providers.Store, error) {
	url := cmp.Or(f.url, fallback, os.Getenv("SHEDLOCK_URL"))
	switch {
	case f.url == "" && f.given():
		// It is likely an unset variable, and another store would not exclude.
		return nil, usagef("--url is empty; give it a URL or leave it out")
	case url == "":
		return nil, usagef("no store is named; give --url or set SHEDLOCK_URL, such as postgres://user:password@host/db")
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
