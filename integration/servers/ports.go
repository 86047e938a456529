package servers

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
)

var (
	portsTaken sync.Map
	// portsFile has one byte a port, which a process locks to reserve the port.
	portsFile = sync.OnceValues(func() (*os.File, error) { return openInCache("ports.lock") })
)

// FreeAddr returns a loopback address on which nothing listens, reserved among
// the users of this package until the process ends. The port is below those
// that the kernel hands out, so it stays free while its server is down.
func FreeAddr() (string, error) {
	file, err := portsFile()
	if err != nil {
		return "", err
	}
	for range 1000 {
		// Redis Cluster also uses its port plus 10000, so that range is left out.
		port := 12000 + rand.Int64N(10000)
		if _, taken := portsTaken.LoadOrStore(port, nil); taken {
			continue
		}
		if syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK, Start: port, Len: 1}) != nil {
			continue
		}
		addr := fmt.Sprintf("127.0.0.1:%d", port)
		if free(addr) {
			return addr, nil
		}
	}
	return "", errors.New("no free port on 127.0.0.1 between 12000 and 22000")
}

// free tries to listen on addr. It keeps forks out meanwhile, because a child
// would hold a copy of the listener until it runs its program.
func free(addr string) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	l, err := net.Listen("tcp", addr)
	return err == nil && l.Close() == nil
}
