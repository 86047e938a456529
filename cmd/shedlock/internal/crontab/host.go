package crontab

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"strings"
	"time"
)

// A Host supplies what cron takes from the machine and not from the crontab.
type Host struct {
	// Zone is the name of the machine's time zone, or empty if that is unknown.
	Zone string
	// Owner is the account whose crontab it is, unless it is a system crontab.
	Owner string
	// Home returns an account's home directory, and whether the account exists.
	Home func(account string) (string, bool)
	// IsDir reports whether a directory exists.
	IsDir func(path string) bool
}

// ThisHost describes this machine, with the current user as the owner.
func ThisHost() Host {
	h := Host{Zone: localZone(), IsDir: func(path string) bool {
		info, err := os.Stat(path)
		// Another account's directory may be closed to the one who imports.
		return err == nil && info.IsDir() || errors.Is(err, fs.ErrPermission)
	}}
	h.Home = func(account string) (string, bool) {
		u, err := user.Lookup(account)
		if err != nil {
			return "", false
		}
		return u.HomeDir, true
	}
	if u, err := user.Current(); err == nil {
		h.Owner = u.Username
	}
	return h
}

// localZone finds the name that [time.Local] does not tell.
func localZone() string {
	name, set := os.LookupEnv("TZ")
	if name = strings.TrimPrefix(name, ":"); !set || name == "/etc/localtime" {
		var err error
		if name, err = os.Readlink("/etc/localtime"); errors.Is(err, fs.ErrNotExist) {
			return "UTC"
		} else if err != nil {
			// It is a copy of the zone's file. Debian keeps the name beside it.
			text, _ := os.ReadFile("/etc/timezone")
			if name = strings.TrimSpace(string(text)); name == "" {
				return ""
			}
		}
	}
	if _, inDatabase, ok := strings.Cut(name, "zoneinfo/"); ok {
		name = inDatabase
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return ""
	}
	return zone.String()
}
