package servers

import (
	"fmt"
	"io"
	"net"
	"regexp"
	"time"
)

// A probe returns nil if the server at addr is ready for clients.
type probe func(addr string) error

// answers makes a probe that sends request and wants a reply that matches
// pattern. With both empty, an open port is enough.
func answers(request, pattern string) probe {
	want := regexp.MustCompile(pattern)
	return func(addr string) error {
		conn, err := net.DialTimeout("tcp", addr, time.Second)
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := conn.SetDeadline(time.Now().Add(3 * time.Second)); err != nil {
			return err
		}
		if _, err := io.WriteString(conn, request); err != nil {
			return err
		}
		var reply []byte
		for buf := make([]byte, 4096); !want.Match(reply); {
			n, err := conn.Read(buf)
			if err != nil {
				return fmt.Errorf("reply %q: %w", reply, err)
			}
			reply = append(reply, buf[:n]...)
		}
		return nil
	}
}

// answersHTTP makes a probe that gets path and wants a reply that matches pattern.
func answersHTTP(path, pattern string) probe {
	return answers("GET "+path+" HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n", pattern)
}
