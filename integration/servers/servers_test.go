package servers

import (
	"net"
	"os"
	"testing"
)

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}

func TestKillRestartStop(t *testing.T) {
	for _, st := range All[1:] {
		t.Run(st.Name, func(t *testing.T) {
			t.Parallel()
			s := Private(t, st)
			if err := s.Kill(); err != nil || listening(s.Addr) {
				t.Fatalf("Kill: error %v, listening %t", err, listening(s.Addr))
			}
			if err := s.Restart(t.Context()); err != nil || !listening(s.Addr) {
				t.Fatalf("Restart: error %v, listening %t", err, listening(s.Addr))
			}
			if err := s.Stop(); err != nil || listening(s.Addr) {
				t.Fatalf("Stop: error %v, listening %t", err, listening(s.Addr))
			}
			if _, err := os.Stat(s.Dir); err == nil {
				t.Error("Stop left the data behind")
			}
		})
	}
}
