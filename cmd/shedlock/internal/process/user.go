package process

import (
	"errors"
	"fmt"
	"os/user"
	"runtime"
	"strconv"
)

// A User is an account that a command can run as.
type User struct {
	Name, Home string

	uid, gid uint32
	groups   []uint32
}

// LookupUser finds the account with that name or, failing that, that number.
func LookupUser(name string) (*User, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("a command cannot run as another user on Windows")
	}
	account, err := user.Lookup(name)
	if _, notNumber := strconv.ParseUint(name, 10, 32); err != nil && notNumber == nil {
		account, err = user.LookupId(name)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot find the user %.64q on this host: %w", name, err)
	}
	groups, err := account.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("cannot find the groups of the user %q: %w", name, err)
	}
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("the user %q has a bad id: %w", name, err)
		}
		ids = append(ids, uint32(id))
	}
	return &User{Name: account.Username, Home: account.HomeDir, uid: ids[0], gid: ids[1], groups: ids[2:]}, nil
}
