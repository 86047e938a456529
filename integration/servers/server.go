package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// startLimit bounds one start, generously, for a machine that is busy compiling.
const startLimit = 3 * time.Minute

// A Server is a running store. Its methods are safe for concurrent use.
type Server struct {
	// Store is the kind of server.
	Store *Store
	// URL opens the store with providers.Open.
	URL string
	// Addr is the host and port in URL, or empty for a store with no network.
	Addr string
	// Dir is a folder that goes away with the server.
	Dir string
	// Source is "environment", "container" or "local".
	Source string
	// Members are the servers that this one consists of or stands in front of.
	Members []*Server

	// front, if set, listens at Addr in the process's stead.
	front net.Listener
	// admin, on Kubernetes, sends a request as the administrator.
	admin func(method, path, body string) error

	mu   sync.Mutex
	cmd  *command // nil if the server has no process of its own
	proc *process // nil while it is down
}

// newServer reserves an address and a folder, and starts nothing.
func newServer(st *Store) (*Server, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	dir, err := tempDir(st.Name)
	if err != nil {
		return nil, err
	}
	s := &Server{Store: st, Addr: addr, Dir: dir, Source: "local"}
	if st.url != nil {
		s.URL = st.url(addr)
	}
	return s, nil
}

func external(st *Store, rawURL string) (*Server, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		// The parser's message would show the password.
		return nil, fmt.Errorf("the environment's URL for %s does not parse", st.Name)
	}
	s := &Server{Store: st, URL: rawURL, Addr: u.Host, Source: "environment"}
	if endpoint, err := url.Parse(u.Query().Get("endpoint")); err == nil && endpoint.Host != "" {
		s.Addr = endpoint.Host
	}
	if _, _, err := net.SplitHostPort(s.Addr); err != nil {
		s.Addr = ""
	}
	return s, nil
}

// Port is the port of Addr.
func (s *Server) Port() string {
	_, port, _ := net.SplitHostPort(s.Addr)
	return port
}

// Log returns all that the server has printed, across restarts.
func (s *Server) Log() string {
	if s.Dir == "" {
		return ""
	}
	text, _ := os.ReadFile(s.path("log")) // no file: nothing was printed
	return string(text)
}

// Kill ends the server as a crash would and keeps its data. For a topology it
// kills every member.
func (s *Server) Kill() error {
	return s.control(func(s *Server) error {
		s.halt(syscall.SIGKILL)
		return nil
	})
}

// Restart kills the server if it runs, starts it on the same port and data, and
// waits until it answers. For a topology it restarts every member.
func (s *Server) Restart(ctx context.Context) error {
	return s.control(func(s *Server) error {
		s.halt(syscall.SIGKILL)
		// Children of the old process may hold the data for a moment.
		for retries := 10; ; retries-- {
			if err := s.launch(ctx); err == nil || retries == 0 || ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) {
				return err
			}
			time.Sleep(300 * time.Millisecond)
		}
	})
}

// Stop ends the server and its members and deletes their data. It leaves a
// server from the environment alone.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cmd != nil {
		s.halt(s.cmd.stopSignal())
	}
	if s.front != nil {
		s.front.Close()
	}
	var errs []error
	for _, m := range s.Members {
		errs = append(errs, m.Stop())
	}
	return errors.Join(append(errs, os.RemoveAll(s.Dir))...)
}

// control applies f to the server's process or, if it has none, to all members
// at once, since a member may not be ready without the others.
func (s *Server) control(f func(*Server) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Source != "local" || s.cmd == nil && len(s.Members) == 0 {
		return fmt.Errorf("this %s is no local process; Store.Start gives one", s.Store.Name)
	}
	if s.cmd != nil {
		return f(s)
	}
	return each(s.Members, func(_ int, m *Server) error { return m.control(f) })
}

// each calls f for all servers at once.
func each(servers []*Server, f func(int, *Server) error) error {
	errs := make([]error, len(servers))
	var wg sync.WaitGroup
	for i, s := range servers {
		wg.Go(func() { errs[i] = f(i, s) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// run makes c the server's process, starts it and waits until it is ready.
func (s *Server) run(ctx context.Context, c command) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cmd = &c
	if c.unprivileged {
		if err := handOver(s.Dir); err != nil {
			return err
		}
	}
	return s.launch(ctx)
}

func (s *Server) launch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	proc, err := s.cmd.start(s.Dir, s.path("log"))
	if err != nil {
		return err
	}
	s.proc = proc
	if err := proc.await(ctx, func() error { return s.cmd.ready(s.Addr) }); err != nil {
		s.halt(s.cmd.stopSignal())
		log := s.Log()
		return fmt.Errorf("%w; its log ends:\n%s", err, log[max(0, len(log)-3000):])
	}
	return nil
}

func (s *Server) halt(sig syscall.Signal) {
	if s.proc != nil {
		s.proc.end(sig)
		s.proc = nil
	}
}

// path names a file in the server's folder.
func (s *Server) path(name string) string { return filepath.Join(s.Dir, name) }

// write makes a file in the server's folder.
func (s *Server) write(name, text string) error {
	return os.WriteFile(s.path(name), []byte(text), 0o600)
}
