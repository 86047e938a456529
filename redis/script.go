package redis

import (
	"context"
	"embed"
	"fmt"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
)

//go:embed lua
var sources embed.FS

// What the scripts answer, besides the values of [shedlock.Verdict].
const (
	// foreignLock and foreignTick say which key holds something else.
	foreignLock = -1
	foreignTick = -2
	// repeat is Granted for a claim that had the lock already.
	repeat = -3
	// damaged is the version of a run record that has none.
	damaged = 1
)

// maxValue is the most bytes of a value of unknown origin that a script returns.
const maxValue = 1024

// A script has several operations, of which its first argument picks one.
type script struct{ source, digest string }

var (
	// gatedScript has the operations that must wait after a restart. It is loaded
	// only once the wait is over; see [gate].
	gatedScript = newScript("acquire", "inspect", "unlock", "prune", "read_runs", "write_runs")
	// holderScript has those that never wait.
	holderScript = newScript("extend", "release", "restore", "restore_runs")
)

// functions names the files with the functions that an operation calls. Lua
// makes a function anew in each execution, so the others are left out.
var functions = map[string][]string{
	"acquire": {"ticks", "added"}, "release": {"ticks"}, "inspect": {"ticks"}, "prune": {"ticks"}, "restore": {"ticks", "added"},
	"read_runs": {"version"}, "write_runs": {"version"}, "restore_runs": {"version"},
}

func newScript(operations ...string) *script {
	var source strings.Builder
	fmt.Fprintf(&source, "local GRANTED, HELD, TICK_DONE, TICK_AHEAD, REPEAT = %d, %d, %d, %d, %d\n",
		shedlock.Granted, shedlock.Held, shedlock.TickDone, shedlock.TickAhead, repeat)
	fmt.Fprintf(&source, "local FOREIGN_LOCK, FOREIGN_TICK, DAMAGED = %d, %d, %d\n", foreignLock, foreignTick, damaged)
	fmt.Fprintf(&source, "local MAX_TICK_LEAD, MAX_VALUE, OWNER = %d, %d, %d\n",
		shedlock.MaxTickLead.Milliseconds(), maxValue, len(java.Added(time.Time{}, ""))+1)
	source.Write(lua("prelude"))
	for _, name := range operations {
		fmt.Fprintf(&source, "if operation == '%s' then\n", name)
		for _, function := range functions[name] {
			source.Write(lua(function))
		}
		fmt.Fprintf(&source, "%send\n", lua(name))
	}
	source.WriteString("return reply\n")
	return &script{source.String(), goredis.NewScript(source.String()).Hash()}
}

func lua(name string) []byte {
	text, err := sources.ReadFile("lua/" + name + ".lua")
	if err != nil {
		panic(err)
	}
	return text
}

// load returns a command that adds s to a server's cache, and serves no call.
// Unlike SCRIPT LOAD, it needs no further right.
func (s *script) load(ctx context.Context) *goredis.Cmd {
	return goredis.NewCmd(ctx, "eval", s.source, 0, "", "", 0)
}

// probe returns a command that fails with NOSCRIPT unless a server has s.
func (s *script) probe(ctx context.Context) *goredis.Cmd {
	return goredis.NewCmd(ctx, "evalsha", s.digest, 0, "", "", 0)
}

// An operation is what a script does for a batch of calls; lua/NAME.lua
// describes the arguments and the reply of each.
type operation struct {
	name   string
	script *script
	// width is the number of values in a call's reply.
	width int
	// timed says that it reads the server's clock, and expires that it must change
	// nothing once its context's deadline has passed.
	timed, expires bool
	// needsReplicas reports whether a call's reply is one that replicas must confirm.
	// It is nil if none is.
	needsReplicas func(*call) bool
}

var (
	acquireOp = &operation{name: "acquire", script: gatedScript, width: 2, timed: true, expires: true, needsReplicas: (*call).granted}
	extendOp  = &operation{name: "extend", script: holderScript, width: 1, needsReplicas: (*call).done}
	// A lock whose release is lost in a failover just lasts longer. One whose
	// hold is lost may end too soon.
	releaseOp     = &operation{name: "release", script: holderScript, width: 1}
	holdOp        = &operation{name: "release", script: holderScript, width: 1, needsReplicas: (*call).held}
	inspectOp     = &operation{name: "inspect", script: gatedScript, width: 4, timed: true}
	unlockOp      = &operation{name: "unlock", script: gatedScript, width: 1}
	pruneOp       = &operation{name: "prune", script: gatedScript, width: 1}
	readRunsOp    = &operation{name: "read_runs", script: gatedScript, width: 2}
	writeRunsOp   = &operation{name: "write_runs", script: gatedScript, width: 1, timed: true, needsReplicas: (*call).done}
	restoreOp     = &operation{name: "restore", script: holderScript, width: 1, timed: true, expires: true}
	restoreRunsOp = &operation{name: "restore_runs", script: holderScript, width: 1}
)
