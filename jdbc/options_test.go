package jdbc

import (
	"errors"
	"strings"
	"testing"

	"github.com/shedlock-go/shedlock"
)

func TestIdentifiersFollowEachDialect(t *testing.T) {
	for _, c := range []struct{ dialect, table, want string }{
		{"postgres", " App.ShedLock ", `"app"."shedlock"`},
		{"PostgreSQL", `app."Shed.Lock"`, `"app"."Shed.Lock"`},
		{"mysql", "App.ShedLock", "`App`.`ShedLock`"},
		{"mariadb", "\"a`b\"", "`a``b`"},
		{"sqlite", "`a\"b`", `"a""b"`},
	} {
		if got, err := Schema(c.dialect, WithTable(c.table)); !strings.Contains(got, "EXISTS "+c.want+" (") {
			t.Errorf("%s, %s: got %s, %v", c.dialect, c.table, got, err)
		}
	}
}

func TestBadOptions(t *testing.T) {
	options := []Option{WithColumns(Columns{Name: "a.b"}), WithColumns(Columns{LockedAt: "lock_until"})}
	for _, table := range []string{"", "a.b.c", "a b", "t; DROP TABLE t", `"open`, `""`, "\"a\nb\"", strings.Repeat("x", 64)} {
		options = append(options, WithTable(table))
	}
	for i, option := range options {
		if got, err := Schema("mysql", option); !errors.Is(err, shedlock.ErrConfig) {
			t.Errorf("option %d: got %s, %v", i, got, err)
		}
	}
	if _, err := Schema("oracle"); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), "mariadb") {
		t.Errorf("an unknown dialect: got %v", err)
	}
	if _, err := New(nil); !errors.Is(err, shedlock.ErrConfig) {
		t.Errorf("a nil pool: got %v", err)
	}
}
