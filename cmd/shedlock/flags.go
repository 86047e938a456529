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
	"unicode"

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
		// The flag's own error quotes the value already.
		return cmp.Or(errors.Unwrap(err), err)
	}
	if d.positive && *d.value == 0 {
		return errors.New("it must be above zero")
	}
	return nil
}

// An instant is a flag that holds an RFC 3339 time.
type instant struct{ value *time.Time }

func (instant) Type() string { return "time" }

func (i instant) String() string {
	if i.value.IsZero() {
		return ""
	}
	return i.value.Format(time.RFC3339Nano)
}

func (i instant) Set(s string) (err error) {
	// RFC 3339 allows lower case, and a space for the T.
	s = strings.Replace(strings.ToUpper(strings.TrimSpace(s)), " ", "T", 1)
	if *i.value, err = time.Parse(time.RFC3339, s); err != nil || i.value.IsZero() {
		return errors.New("it is not an RFC 3339 time with its zone, such as 2030-01-31T09:00:00Z or 2030-01-31T17:00:00+08:00")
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

// inFlagTerms describes a [shedlock.ConfigError] by the flags that set its
// fields, such as --at-most-for for AtMostFor. It leaves other errors alone.
func inFlagTerms(err error) error {
	config, ok := errors.AsType[*shedlock.ConfigError](err)
	if !ok {
		return err
	}
	return usagef("%s", config.Describe(func(field shedlock.Field) string {
		flag := []rune{'-'}
		for _, r := range field {
			if unicode.IsUpper(r) {
				flag = append(flag, '-')
			}
			flag = append(flag, unicode.ToLower(r))
		}
		return string(flag)
	}))
}
