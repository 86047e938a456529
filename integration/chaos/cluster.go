package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// A process is a node as the faults see it.
type process struct {
	spec   nodeSpec
	binary string
	log    *os.File
	// recorder notes the process's end.
	recorder
	// links are the node's own proxies, one for each server.
	links []*proxy.Proxy

	cmd   *exec.Cmd
	stdin io.WriteCloser
}

// connect puts a proxy in front of each server.
func (p *process) connect(s *servers.Server) error {
	p.spec.Routes = routes{}
	for _, member := range append([]*servers.Server{s}, s.Members...) {
		if member.Addr == "" || p.spec.Routes[member.Addr] != "" {
			continue
		}
		link, err := proxy.Listen(member.Addr)
		if err != nil {
			return err
		}
		p.links = append(p.links, link)
		p.spec.Routes[member.Addr] = link.Addr()
	}
	return nil
}

func (p *process) start() error {
	spec, err := json.Marshal(p.spec)
	if err != nil {
		return err
	}
	cmd := exec.Command(p.binary)
	cmd.Env, cmd.Stderr = append(os.Environ(), nodeVariable+"="+string(spec)), p.log
	// A stopped process gets SIGHUP if its group is orphaned, as ours may be.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if p.stdin, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd = cmd
	return nil
}

func (p *process) tell(line string) error {
	_, err := fmt.Fprintln(p.stdin, line)
	return err
}

// kill ends the node. It is an error if the node had died by itself.
func (p *process) kill() error {
	if p.cmd == nil {
		return nil
	}
	cmd := p.cmd
	p.cmd = nil
	_ = cmd.Process.Kill()
	err := cmd.Wait()
	p.record(event{Kind: killed, Run: runID{PID: cmd.Process.Pid}, At: now()})
	if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		return p.failure(err)
	}
	return nil
}

// stop has the node shut down in good order and check itself for leaks.
func (p *process) stop() error { return errors.Join(p.stdin.Close(), p.wait()) }

// wait waits for the process to exit by itself.
func (p *process) wait() error {
	cmd := p.cmd
	p.cmd = nil
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); err != nil {
		return p.failure(err)
	}
	p.record(event{Kind: exited, Run: runID{PID: cmd.Process.Pid}, At: now()})
	return nil
}

func (p *process) failure(exit error) error {
	text, err := os.ReadFile(p.log.Name())
	return fmt.Errorf("%w; the end of a node's log:\n%s", errors.Join(exit, err), text[max(0, len(text)-3000):])
}

func (p *process) close() {
	_ = p.kill()
	for _, link := range p.links {
		link.Close()
	}
}
