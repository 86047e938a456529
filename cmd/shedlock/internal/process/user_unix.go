//go:build unix

package process

import (
	"fmt"
	"os"
	"syscall"
)

// other reports whether u is set and is not this process's user.
func (u *User) other() bool { return u != nil && int(u.uid) != os.Geteuid() }

// check returns an error unless this process can start a command as u, and end it.
func (u *User) check() error {
	switch {
	case !u.other():
	case os.Geteuid() != 0:
		return fmt.Errorf("only root can run it as the user %q", u.Name)
	case !mayKillOthers():
		return fmt.Errorf("it could not be ended if it ran as the user %q; give this process the capability CAP_KILL", u.Name)
	}
	return nil
}

// credential returns nil if the command keeps this process's user and groups.
func (u *User) credential() *syscall.Credential {
	if !u.other() {
		return nil
	}
	return &syscall.Credential{Uid: u.uid, Gid: u.gid, Groups: u.groups}
}
