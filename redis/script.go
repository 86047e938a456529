package redis

import (
	"context"
	"embed"
	"fmt"
	"slices"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock/providers/java"
)

//go:embed lua
var sources embed.FS

// A script decides many calls of one kind. lua/prelude.lua describes its
// arguments.
type script struct {
	// code returns the source and its digest.
	code func() (source, digest any)
	// stamped says that the script writes locks, and needs the start of a value.
	stamped bool
	// promises reports whether a call's reply says that others are kept out,
	// which replicas must then confirm. It is nil if no reply does.
	promises func(*call) bool
}

var (
	acquireScript = &script{code: load("acquire"), stamped: true, promises: (*call).granted}
	extendScript  = &script{code: load("extend"), promises: (*call).done}
	// A lock whose release is lost in a failover just lasts longer. One whose
	// hold is lost may end too soon.
	releaseScript = &script{code: load("release")}
	holdScript    = &script{code: releaseScript.code, promises: func(c *call) bool { return c.millis > 0 && c.done() }}
	inspectScript = &script{code: load("inspect")}
	unlockScript  = &script{code: load("unlock")}
)

func load(name string) func() (source, digest any) {
	return sync.OnceValues(func() (any, any) {
		var source string
		for _, part := range []string{"prelude", name, "postlude"} {
			text, _ := sources.ReadFile("lua/" + part + ".lua") // It is embedded.
			source += string(text)
		}
		return source, goredis.NewScript(source).Hash()
	})
}

// A call is what a script is asked about one lock, and what came of it.
type call struct {
	key, owner string
	millis     int64
	// extra is up to the script. Unless it is zero, the script gets the tick key.
	extra int64

	reply any
	err   error
}

// done reports whether a script that answers yes or no said yes.
func (c *call) done() bool { return c.reply == int64(1) }

// A run is one execution of a script, for calls whose keys one server can
// serve together.
type run struct {
	calls []*call
	cmd   once
}

// once is a command that the client does not repeat after a lost reply: a
// second release would find the lock gone. The executor repeats calls knowingly.
type once struct{ *goredis.Cmd }

// NoRetry implements [goredis.Cmder].
func (once) NoRetry() bool { return true }

// prepare makes r's command, which names the script by its digest unless
// withSource is set.
func (r *run) prepare(ctx context.Context, s *script, withSource bool) {
	n, keys, times := len(r.calls), len(r.calls), 1
	if slices.ContainsFunc(r.calls, func(c *call) bool { return c.extra != 0 }) {
		keys = 2 * n
	}
	if slices.ContainsFunc(r.calls, func(c *call) bool { return c.millis != r.calls[0].millis }) {
		times = n
	}
	source, digest := s.code()
	args := append(make([]any, 0, 5+2*keys+times), "evalsha", digest, keys)
	if withSource {
		args[0], args[1] = "eval", source
	}
	// Pointers go into an interface without an allocation.
	for _, c := range r.calls {
		args = append(args, &c.key)
	}
	for _, c := range r.calls[:keys-n] {
		args = append(args, tickKey(c.key))
	}
	for _, c := range r.calls {
		args = append(args, &c.owner)
	}
	for _, c := range r.calls[:keys-n] {
		args = append(args, &c.extra)
	}
	for _, c := range r.calls[:times] {
		args = append(args, &c.millis)
	}
	if s.stamped {
		args = append(args, java.Added(time.Now(), ""), n)
	} else {
		args = append(args, "", n)
	}
	r.cmd = once{goredis.NewCmd(ctx, args...)}
}

// settle gives each call its reply, or else the error of r's command. A promise
// that replicas have not confirmed gets unconfirmed instead.
func (r *run) settle(s *script, unconfirmed error) {
	reply, err := r.cmd.Result()
	replies := []any{reply}
	if len(r.calls) > 1 {
		replies, _ = reply.([]any)
	}
	if err == nil && len(replies) != len(r.calls) {
		err = fmt.Errorf("the script gave %d replies for %d calls", len(replies), len(r.calls))
	}
	if err != nil {
		r.fail(err)
		return
	}
	for i, c := range r.calls {
		c.reply, c.err = replies[i], nil
		if key, foreign := c.reply.(string); foreign {
			c.err = foreignError(key)
		} else if unconfirmed != nil && s.promises(c) {
			c.err = unconfirmed
		}
	}
}

func (r *run) fail(err error) {
	err = explain(err, len(r.calls) > 1)
	for _, c := range r.calls {
		c.err = err
	}
}
