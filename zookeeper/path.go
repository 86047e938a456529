package zookeeper

import (
	"context"
	"errors"
	"net/url"
	"path"
	"strings"
	"unicode"

	"github.com/go-zookeeper/zk"
)

// Nodes whose names start with reserved are not Java's locks.
const (
	reserved = ".shedlock"
	// clockNode, under the base, is written to learn the time.
	clockNode = reserved
	// detailsPrefix starts the child of a lock's node that has its [details].
	detailsPrefix = reserved + ":"
	// runsNode, under the base, has the run records.
	runsNode = reserved + "-runs"
	// escapedPrefix starts the node, under the base, of a name that is no path.
	escapedPrefix = reserved + "="
)

// placeholder is the data of a node that is there only as a parent. Java would
// take empty data for a lock that is held for ever.
const placeholder = "1970-01-01T00:00:00.000Z"

var anyone = zk.WorldACL(zk.PermAll)

// pathOf returns the node of a lock: Java's, if Java can use the name.
func (s *store) pathOf(name string) string {
	if plain(name) {
		return s.base + "/" + name
	}
	return s.base + "/" + escapedPrefix + url.PathEscape(name)
}

// nameOf is the inverse of pathOf, for a path relative to the base. It reports
// false for a node that is no lock's.
func nameOf(relative string) (string, bool) {
	escaped, ok := strings.CutPrefix(relative, escapedPrefix)
	if !ok {
		return relative, plain(relative)
	}
	name, err := url.PathUnescape(escaped)
	return name, err == nil && !plain(name) && url.PathEscape(name) == escaped
}

// plain reports whether name is a relative path that ZooKeeper takes and that
// has no reserved part.
func plain(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || strings.HasPrefix(part, reserved) {
			return false
		}
	}
	// The server checks UTF-16 units, so it refuses all beyond the basic plane.
	return !strings.ContainsFunc(name, func(r rune) bool {
		return unicode.IsControl(r) || 0xD800 <= r && r <= 0xF8FF || r >= 0xFFF0
	})
}

// ensure creates a node and its parents, where they are missing.
func (s *store) ensure(ctx context.Context, at string) error {
	for ctx.Err() == nil {
		_, err := s.conn.Create(at, []byte(placeholder), zk.FlagPersistent, s.acl)
		if err == nil || errors.Is(err, zk.ErrNodeExists) {
			return nil
		}
		if !errors.Is(err, zk.ErrNoNode) {
			return nodeError(at, err)
		}
		if err := s.ensure(ctx, path.Dir(at)); err != nil {
			return err
		}
	}
	return ctx.Err()
}
