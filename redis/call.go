package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A call is what a script is asked about one key, and what came of it.
type call struct {
	key  string
	args []any
	// withTick says that the script needs the tick key too.
	withTick bool

	reply []any
	err   error
	// eval is the execution that gave the reply.
	eval *eval
}

func (c *call) number(i int) int64 {
	n, _ := c.reply[i].(int64)
	return n
}

func (c *call) text(i int) string {
	s, _ := c.reply[i].(string)
	return s
}

// done reports whether an operation that answers 0 for no said yes.
func (c *call) done() bool { return c.number(0) != 0 }

// failure returns the error of a call whose reply can start with foreignLock or
// foreignTick.
func (c *call) failure() error {
	switch {
	case c.err != nil:
		return c.err
	case c.number(0) == foreignLock:
		return foreignError(c.key)
	case c.number(0) == foreignTick:
		return foreignError(tickKey(c.key))
	}
	return nil
}

// An eval is one execution of a script, for calls whose keys one server can
// serve together.
type eval struct {
	calls []*call
	cmd   once
	// err is why the script did not decide the calls.
	err error
	// sent is when it left, and now is the server's time when it ran, or zero if
	// the script did not read that.
	sent, now time.Time
}

// once is a command that the client does not repeat after a lost reply: a
// second release would find the lock gone. The executor repeats calls knowingly.
type once struct{ *goredis.Cmd }

// NoRetry implements [goredis.Cmder].
func (once) NoRetry() bool { return true }

// prepare makes e's command. The deadline is in the server's time, or zero.
func (e *eval) prepare(ctx context.Context, op *operation, deadline time.Time) {
	n, keys := len(e.calls), len(e.calls)
	if slices.ContainsFunc(e.calls, func(c *call) bool { return c.withTick }) {
		keys = 2 * n
	}
	args := append(make([]any, 0, 6+keys+n*len(e.calls[0].args)), "evalsha", op.script.digest, keys)
	for _, c := range e.calls {
		args = append(args, c.key)
	}
	for _, c := range e.calls[:keys-n] {
		args = append(args, tickKey(c.key))
	}
	if op.timed {
		args = append(args, op.name, storeutil.Millis(deadline)*1000, n)
	} else {
		args = append(args, op.name, "", n)
	}
	for _, c := range e.calls {
		args = append(args, c.args...)
	}
	e.cmd = once{goredis.NewCmd(ctx, args...)}
}

var errTooLate = shedlock.Transient(errors.New("the call reached the server after its time limit, and was ignored"))

// read gives each call its part of the reply, or sets e.err.
func (e *eval) read(op *operation, sent time.Time) {
	var reply []any
	e.sent, e.now = sent, time.Time{}
	if reply, e.err = e.cmd.Slice(); e.err != nil {
		return
	}
	if len(reply) != 1 && len(reply) != 1+op.width*len(e.calls) {
		e.err = fmt.Errorf("the script gave %d values for %d calls", len(reply), len(e.calls))
		return
	}
	if micros, _ := reply[0].(int64); micros > 0 {
		e.now = time.UnixMicro(micros)
	}
	if reply = reply[1:]; len(reply) == 0 {
		e.err = errTooLate
		return
	}
	for i, c := range e.calls {
		c.reply, c.err, c.eval = reply[i*op.width:][:op.width], nil, e
	}
}

// fail gives every call the error.
func (e *eval) fail(err error) {
	e.err, err = err, classify(err, len(e.calls) > 1)
	for _, c := range e.calls {
		c.err = err
	}
}
