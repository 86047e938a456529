package redis

import (
	"errors"
	"fmt"
	"slices"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
)

// passing starts the errors of a server that is starting, busy, changing its
// role or handing over a slot.
var passing = []string{
	"LOADING", "BUSY ", "max number of clients", "READONLY", "MASTERDOWN", "NOREPLICAS", "UNBLOCKED",
	"CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK", "NOSCRIPT",
}

// A sharedError is a server's refusal of several calls at once, which just one
// of them may have caused, say by a key that the user may not touch.
type sharedError struct{ error }

func (e sharedError) Unwrap() error { return e.error }

// explain marks an error that may pass. shared says that it hit several calls.
func explain(err error, shared bool) error {
	switch {
	case err == nil:
		return nil
	case slices.ContainsFunc(passing, func(prefix string) bool { return goredis.HasErrorPrefix(err, prefix) }),
		errors.Is(err, goredis.ErrPoolTimeout), errors.Is(err, goredis.ErrPoolExhausted):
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

func oddReply(c *call) error {
	return fmt.Errorf("unexpected reply %.200q for key %q", fmt.Sprint(c.reply), c.key)
}
