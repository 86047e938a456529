//go:build unix

package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
)

const (
	ctrlC  = "\x03"
	ctrlZ  = "\x1a"
	prompt = "<prompt>"
	// asker reads two lines from the terminal.
	asker = `exec 3>alive; echo "asking"; read a </dev/tty; echo "got $a"; read a </dev/tty; echo "got $a"`
)

// A session is a program on a pseudo-terminal.
type session struct {
	*child
	keyboard *os.File
	// seen is how much of the output has been matched.
	seen int
}

func (f *fixture) onTerminal(program string, args ...string) *session {
	f.Helper()
	f.write("asker", asker)
	c := &child{fixture: f, cmd: f.command(program, args...)}
	c.cmd.Env = append(c.cmd.Env, "PS1="+prompt, "TERM=dumb", "HISTFILE=", "LC_ALL=C")
	keyboard, err := pty.Start(c.cmd)
	f.check(err)
	f.Cleanup(func() { keyboard.Close() })
	go io.Copy(&c.output, keyboard) //nolint:errcheck // It ends with the terminal.
	c.watch()
	return &session{child: c, keyboard: keyboard}
}

func (f *fixture) shell() *session {
	f.Helper()
	if _, err := exec.LookPath("bash"); err != nil {
		f.Skip(err)
	}
	s := f.onTerminal("bash", "--norc", "--noprofile", "--noediting", "-i", "-b")
	s.expect(prompt)
	return s
}

// expect waits for each text in turn.
func (s *session) expect(texts ...string) {
	s.Helper()
	for _, text := range texts {
		s.eventually(text, func() bool {
			i := strings.Index(s.output.String()[s.seen:], text)
			if i >= 0 {
				s.seen += i + len(text)
			}
			return i >= 0
		})
	}
}

func (s *session) press(keys string, then ...string) {
	s.Helper()
	_, err := s.keyboard.WriteString(keys)
	s.check(err)
	s.expect(then...)
}

func TestTerminalJobControl(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{
		"alone":         "shedlock run --name job -- ./asker",
		"in a pipeline": "shedlock run --name job -- ./asker | cat",
		"from a pipe":   "true | shedlock run --name job -- ./asker",
		"in a script":   "sh -c 'shedlock run --name job -- ./asker; exit'",
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t).shell()
			s.press(line+"\n", "asking")
			s.press("one\n", "got one")
			s.press(ctrlZ, "Stopped", prompt)
			if !s.held("job") {
				t.Error("the lock of a stopped command was released")
			}
			// In the background it stops again, as it wants the terminal.
			s.press("bg\n", "Stopped")
			s.press("fg\n", "asker")
			s.press("two\n", "got two", prompt)
			s.press("echo code $?\n", "code 0")
		})
	}
}

func TestCtrlCEndsCommandAndLoop(t *testing.T) {
	s := newFixture(t).shell()
	s.write("loop", "for i in 1 2; do shedlock run --name job -- ./asker; done")
	s.press("bash loop\n", "asking")
	s.press("one\n", "got one")
	s.press(ctrlC, prompt)
	s.press("echo code $?\n", "code 130")
	if s.held("job") || s.groupLives() {
		t.Error("the lock or the command is left")
	}
}

func TestScriptGetsTerminalBack(t *testing.T) {
	s := newFixture(t).shell()
	s.write("broken", "#!/no/such/shell\n")
	s.write("script", "shedlock run --name job -- true; shedlock run --name job -- ./broken; ./asker")
	s.press("sh script\n", "asking")
	s.press("one\n", "got one")
}

func TestPagerKeepsTerminal(t *testing.T) {
	s := newFixture(t).shell()
	s.write("writer", "exec 3>alive; echo first; while :; do echo x >>ticks; sleep 0.05; done")
	s.press("shedlock run --name job -- ./writer | (read line; ./asker 3>&-)\n", "asking")
	s.press("one\n", "got one")

	// Ctrl-Z and Ctrl-C reach only the wrapper, which passes them on.
	s.press(ctrlZ, "Stopped", prompt)
	s.press("a=$(wc -l <ticks); sleep 0.3; echo grew $(($(wc -l <ticks) - a))\n", "grew 0", prompt)
	s.press("fg\n", "asker")
	s.press("two\n", "got two")
	s.press(ctrlC, prompt)
	s.groupEndsBeforeLock()
}

func TestStoppedCommandDoesNotOutliveLock(t *testing.T) {
	s := newFixture(t).shell()
	s.press("shedlock run --name job --keep-alive 3s -- ./asker\n", "asking")
	s.press(ctrlZ, "Stopped", prompt)
	s.groupEndsBeforeLock()
	s.press("fg\n", "lock was lost", prompt)
	s.press("echo code $?\n", "code 75")
}

// Under "ssh -t" or "docker run -t" no shell could continue a stopped job.
func TestTerminalWithoutShell(t *testing.T) {
	s := newFixture(t).onTerminal("shedlock", "run", "--name", "job", "--", "./asker")
	s.expect("asking")
	s.press(ctrlZ)
	s.press("one\n", "got one")
	s.press(ctrlC)
	s.exits(130)
}
