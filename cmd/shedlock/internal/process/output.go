package process

import (
	"errors"
	"io"
	"os"
	"reflect"
	"sync"
	"time"
)

const (
	// drainTime and drainBytes limit what is read once the group has ended, as a
	// daemon that left it may keep the pipe open. A pipe holds no more than that.
	drainTime  = time.Second
	drainBytes = 1 << 20
)

// An output is the files that a command writes to: the caller's own, or pipes
// that are copied to the caller's writers.
type output struct {
	stdout, stderr *os.File
	pipes          []pipe
	copying        sync.WaitGroup
}

type pipe struct{ r, w *os.File }

func (c *Command) openOutput() (*output, error) {
	o := new(output)
	var err error
	if o.stdout, err = o.open(c.Stdout, os.Stdout, c.User); err != nil {
		return nil, err
	}
	if c.Stdout != nil && reflect.ValueOf(c.Stdout).Comparable() && c.Stdout == c.Stderr {
		o.stderr = o.stdout
	} else if o.stderr, err = o.open(c.Stderr, os.Stderr, c.User); err != nil {
		o.close()
		return nil, err
	}
	return o, nil
}

// open returns a file whose content reaches to.
func (o *output) open(to io.Writer, ifNil *os.File, owner *User) (*os.File, error) {
	switch to := to.(type) {
	case nil:
		return ifNil, nil
	case *os.File:
		return to, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if owner != nil {
		// Without this the command works, but cannot open /dev/stdout.
		_ = w.Chown(int(owner.uid), int(owner.gid))
	}
	o.pipes = append(o.pipes, pipe{r, w})
	o.copying.Go(func() { copyOutput(to, r) })
	return w, nil
}

// copyOutput copies r until it ends, or until [output.close] sets its deadline.
func copyOutput(to io.Writer, r *os.File) {
	if _, err := io.Copy(to, r); errors.Is(err, os.ErrDeadlineExceeded) {
		// The rest is read before it is written, so that a slow writer loses nothing.
		_ = r.SetReadDeadline(time.Now().Add(drainTime))
		if rest, _ := io.ReadAll(io.LimitReader(r, drainBytes)); len(rest) > 0 {
			_, _ = to.Write(rest)
		}
		_ = r.SetReadDeadline(time.Time{})
	}
	// A daemon, or a command whose writer failed, must neither block nor get SIGPIPE.
	go func() {
		defer r.Close()
		_, _ = io.Copy(io.Discard, r)
	}()
}

// close follows the group's end, and returns when its output is written.
func (o *output) close() {
	for _, p := range o.pipes {
		p.w.Close()
		// Windows has no such deadline, and no process there can leave the group.
		_ = p.r.SetReadDeadline(time.Now())
	}
	o.copying.Wait()
}
