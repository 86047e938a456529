package redis

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
)

// These start the errors that are transient.
var (
	// unavailable is for a server that is starting, busy or changing its role.
	unavailable = []string{"LOADING", "BUSY ", "max number of clients", "READONLY", "MASTERDOWN", "NOREPLICAS", "UNBLOCKED", "CLUSTERDOWN", "NOSCRIPT"}
	// moving is for a slot that is handed over.
	moving = []string{"TRYAGAIN", "MOVED", "ASK"}
)

// hasPrefix reports whether a server's error has one of the prefixes. Redis 6 puts
// its own words before that of a script, as in "ERR Error running script ...: -READONLY".
func hasPrefix(err error, prefixes []string) bool {
	return refused(err) && slices.ContainsFunc(prefixes, func(prefix string) bool {
		return goredis.HasErrorPrefix(err, prefix) || strings.Contains(err.Error(), ": -"+prefix)
	})
}

func isNoScript(err error) bool { return err != nil && goredis.HasErrorPrefix(err, "NOSCRIPT") }

// denied reports whether a command is forbidden to the user or was taken out of
// the server.
func denied(err error) bool {
	return goredis.IsPermissionError(err) || goredis.HasErrorPrefix(err, "unknown command")
}

// A sharedError is a server's refusal of several calls at once, which just one
// of them may have caused, say by a key that the user may not touch.
type sharedError struct{ error }

func (e sharedError) Unwrap() error { return e.error }

// classify marks an error that is transient. shared says that it hit several calls.
func classify(err error, shared bool) error {
	_, isSyscall := errors.AsType[*os.SyscallError](err)
	switch {
	case err == nil:
		return nil
	case hasPrefix(err, unavailable), hasPrefix(err, moving), errors.Is(err, goredis.ErrPoolTimeout), errors.Is(err, goredis.ErrPoolExhausted):
		return shedlock.Transient(err)
	case isSyscall:
		// go-redis unwraps the *net.OpError of a handshake that fails.
		return shedlock.Transient(err)
	case shared && refused(err):
		return sharedError{err}
	}
	return err
}

// refused reports whether err is a server's answer, not a failure to get one.
func refused(err error) bool {
	_, ok := errors.AsType[goredis.Error](err)
	return ok
}

// A foreignError is a key whose value cannot be understood.
type foreignError string

func (key foreignError) Error() string {
	return fmt.Sprintf("key %q holds something that ShedLock did not write; delete it, or use another env or prefix", string(key))
}
