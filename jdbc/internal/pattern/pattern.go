// Package pattern keeps regular expressions from slowing a program's start.
package pattern

import (
	"regexp"
	"sync"
)

// Lazy compiles expr on first use.
func Lazy(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
